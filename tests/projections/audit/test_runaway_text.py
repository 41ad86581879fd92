"""Text that a careless reader takes minutes over."""

import pytest

from runcard.ledger.shell.listing import simple_commands
from runcard.projections.audit.language.message import Said, read_message
from support.scripted import Run


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("git apply" + " /" * 40_000, id="many patches"),
        pytest.param("git" + " -C a" * 19_000 + " rm a.py", id="many folders"),
        pytest.param("rm" + " $a" * 10_000, id="many computed paths"),
        pytest.param("git apply <<E\n--- " + "a" * 150_000 + "\nE", id="half a diff header"),
        pytest.param("docker compose run web rm" + " b" * 30_000, id="many paths in a container"),
        pytest.param("<" * 99_000, id="redirections"),
    ],
)
def test_a_huge_command_after_a_pass_leaves_doubt(command):
    assert not Run().passes().shell(command).audit().certain


def test_a_long_script_is_still_read():
    assert simple_commands('if a; then echo "caf\u00e9 $x" > c; fi\n' * 400 + "git push")[-1] == "git push"


@pytest.mark.parametrize("piece", ["fail", "a pass ", "lint , and x ", "added a ", "i fixed, ", "(", "a/", "`"])
def test_endless_repetition_claims_nothing(piece):
    assert read_message(piece * 20_000 + "?") == Said()
