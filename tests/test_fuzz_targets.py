"""The fuzzers run seldom, so this keeps them in step with the code that they call."""

import pytest
from fuzz.run import TARGETS, attempt, load

pytestmark = pytest.mark.posix("timers")


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_a_seed_of_each_kind(name, tmp_path):
    target = load(name, tmp_path)
    seeds = {seed.partition(b"\n")[0]: seed for seed in target.seeds([])}
    findings = [finding for seed in seeds.values() if (finding := attempt(target.feed, seed))]
    assert seeds and [each for each in findings if "TooSlow" not in each[0]] == []
