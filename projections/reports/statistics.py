"""The statistics behind `reliability`, `compare` and `contrast`. docs/queries.md states each.

Runs are numbered, and a stratum is a set of runs that may be compared with each other.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence, Set
from math import erfc, exp, fsum, lgamma, log, sqrt
from typing import NamedTuple

Z_95 = 1.959963984540054  # For a two-sided 95% interval.
SIGNIFICANT = 0.05
_EXACT_BELOW_VARIANCE = 50
_NEGLIGIBLE = 1e-18
_ROUNDING = 1e-9
_FEWEST_RUNS = (
    5  # With the trait, and without it. A test on fewer shows little, and raises the other adjusted p-values.
)


def pass_k(tasks: Sequence[tuple[int, int]]) -> list[tuple[float, int]]:
    """For k from 1: the mean of C(successes, k) / C(trials, k) over the tasks with k trials, and how many those are."""
    most_trials = max((trials for _, trials in tasks), default=0)
    chances: list[list[float]] = [[] for _ in range(most_trials)]
    for successes, trials in tasks:
        chance = 1.0
        for drawn in range(trials):
            chance *= max(successes - drawn, 0) / (trials - drawn)
            chances[drawn].append(chance)
    return [(fsum(each) / len(each), len(each)) for each in chances]


def wilson(rate: float, size: int) -> tuple[float, float]:
    centre = rate + Z_95**2 / (2 * size)
    spread = Z_95 * sqrt(rate * (1 - rate) / size + Z_95**2 / (4 * size**2))
    scale = 1 + Z_95**2 / size
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Agresti and Min's: half a task is added to each of the four outcomes, so that a few that agree prove little."""
    size = len(differences) + 2
    mean = fsum(differences) / size
    variance = (fsum(each**2 for each in differences) + 1) / size - mean**2
    spread = Z_95 * sqrt(variance / size)
    return max(-1.0, mean - spread), min(1.0, mean + spread)


def sign_test(better: int, worse: int) -> float:
    """The two-sided chance of so uneven a split, if a task were as likely to go either way."""
    flips = better + worse
    logs = (lgamma(flips + 1) - lgamma(k + 1) - lgamma(flips - k + 1) for k in range(min(better, worse) + 1))
    return min(1.0, 2 * fsum(exp(each - flips * log(2)) for each in logs))


class Cross(NamedTuple):
    """One stratum's runs with the trait and without it, and how many of each are in the group."""

    having: int
    having_in: int
    lacking: int
    lacking_in: int

    @property
    def size(self) -> int:
        return self.having + self.lacking

    @property
    def in_group(self) -> int:
        return self.having_in + self.lacking_in

    @property
    def weight(self) -> float:
        return self.having * self.lacking / self.size

    @property
    def variance(self) -> float:
        return self.weight * self.in_group * (self.size - self.in_group) / (self.size * (self.size - 1))


class Association(NamedTuple):
    total: Cross
    difference: float  # The group's share of runs with the trait, less its share of those without.
    low: float
    high: float
    p_value: float
    runs: Set[int]  # Those that it rests on.


def associate(
    having: Set[int], group: Set[int], strata: Sequence[Set[int]], tasks: Sequence[Hashable]
) -> Association | None:
    """None if too few runs can be compared. `tasks` is each run's task, or empty if no task was tried twice."""
    crosses = []
    used = []
    for stratum in strata:
        with_it = stratum & having
        inside = stratum & group
        if 0 < len(with_it) < len(stratum) and 0 < len(inside) < len(stratum):
            both = len(with_it & inside)
            crosses.append(Cross(len(with_it), both, len(stratum) - len(with_it), len(inside) - both))
            used.append(stratum)
    if not crosses:
        return None
    total = Cross._make(map(sum, zip(*crosses, strict=True)))
    if min(total.having, total.lacking) < _FEWEST_RUNS:
        return None
    expected = fsum(cross.having * cross.in_group / cross.size for cross in crosses)
    variance = fsum(cross.variance for cross in crosses)
    weight = fsum(cross.weight for cross in crosses)
    # Trials of one task resemble each other, so they are worth less than as many tasks.
    widening = 1.0
    if tasks:
        widening = sqrt(_design_effect(having, group, used, crosses, tasks))
    excess = total.having_in - expected
    spread = Z_95 * widening * sqrt(fsum(cross.weight**2 * _variance_of_difference(cross) for cross in crosses))
    low = max(-1.0, (excess - spread) / weight)
    high = min(1.0, (excess + spread) / weight)
    p_value = _chance_of(abs(excess) / widening, crosses, expected, variance)
    return Association(total, excess / weight, low, high, p_value, frozenset().union(*used))


def _design_effect(
    having: Set[int], group: Set[int], strata: list[Set[int]], crosses: list[Cross], tasks: Sequence[Hashable]
) -> float:
    """The variance with each task as a unit, over that with each run as one."""
    sums: defaultdict[Hashable, float] = defaultdict(float)
    by_run = 0.0
    for stratum, cross in zip(strata, crosses, strict=True):
        share_having = cross.having / cross.size
        share_in_group = cross.in_group / cross.size
        for run in stratum:
            part = (int(run in having) - share_having) * (int(run in group) - share_in_group)
            sums[tasks[run]] += part
            by_run += part**2
    return max(1.0, fsum(each**2 for each in sums.values()) / by_run)


def _variance_of_difference(cross: Cross) -> float:
    """One run of each kind is added to both sides, so that a few that agree do not look certain."""
    sides = ((cross.having_in, cross.having), (cross.lacking_in, cross.lacking))
    return fsum((inside + 1) * (runs - inside + 1) / (runs + 2) ** 2 / runs for inside, runs in sides)


def _chance_of(excess: float, crosses: list[Cross], expected: float, variance: float) -> float:
    """Of a count this far from the expected one, if each stratum's runs were dealt to the groups at random."""
    if variance >= _EXACT_BELOW_VARIANCE:
        return erfc(max(excess - 0.5, 0) / sqrt(2 * variance))
    chances = {0: 1.0}
    for cross in crosses:
        summed: defaultdict[int, float] = defaultdict(float)
        for more, other in _hypergeometric(cross).items():
            for so_far, chance in chances.items():
                summed[so_far + more] += chance * other
        chances = {total: chance for total, chance in summed.items() if chance > _NEGLIGIBLE}
    tails = fsum(chance for total, chance in chances.items() if abs(total - expected) >= excess - _ROUNDING)
    return min(1.0, max(tails, _NEGLIGIBLE))


def _hypergeometric(cross: Cross) -> dict[int, float]:
    def log_ways(among: int, chosen: int) -> float:
        return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)

    inside = cross.in_group
    every_way = log_ways(cross.size, inside)
    chances = {}
    for both in range(max(0, inside - cross.lacking), min(cross.having, inside) + 1):
        chance = exp(log_ways(cross.having, both) + log_ways(cross.lacking, inside - both) - every_way)
        if chance > _NEGLIGIBLE:
            chances[both] = chance
    return chances


def adjusted(p_values: Sequence[float], families: Sequence[str], favoured: str) -> list[float]:
    """Holm's method, with weights. The `favoured` family has half of the weight, and the others share the rest equally.

    So a hundred tools do not drown the few traits of another family.
    """
    sizes = Counter(families)
    others = max(len(sizes.keys() - {favoured}), 1)
    weights = []
    for family in families:
        family_weight = 1 if family == favoured else 1 / others
        weights.append(family_weight / sizes[family])
    result = [1.0] * len(weights)
    weight_left = fsum(weights)
    worst = 0.0
    for index in sorted(range(len(weights)), key=lambda index: p_values[index] / weights[index]):
        worst = max(worst, min(1.0, p_values[index] * weight_left / weights[index]))
        result[index] = worst
        weight_left -= weights[index]
    return result
