"""`contrast`, `errors`, and the sides of `compare`."""

import random
import sqlite3
from math import comb

import pytest

from runcard.projections.reports.catalogue import make_report
from runcard.projections.reports.errors import error_pattern
from runcard.projections.reports.model import Scope
from runcard.projections.reports.statistics import adjusted, associate
from runcard.projections.tables.schema import VIEWS
from support.postmortem import call, imported, shell


class Study:
    """Views of made-up runs, with about 85 traits that have nothing to do with success."""

    def __init__(self, seed, runs=500, trials=1, models=1):
        self.random, self.size = random.Random(seed), runs
        self.database, chance = sqlite3.connect(":memory:"), self.random.random
        for view, columns in VIEWS.items():
            self.database.execute(f"CREATE TABLE {view} ({', '.join(columns)})")
        for run in range(runs):
            task, model = run // trials, run * models // runs
            self.add(
                "runs",
                run=f"r{run}",
                first_seq=run,
                task=str(task),
                model=f"m{model}",
                tool_calls=chance(),
                cost_usd=chance(),
                evidence=("fresh", "none")[task % 2],
            )
            of_task = random.Random(f"{seed} {task}")  # Trials of a task use the same tools.
            for tool in range(40):
                if of_task.random() < (1 + 3 * model) / (tool + 2):
                    error = f"error {chr(97 + tool % 26)}" if chance() < 0.3 else None
                    self.add("steps", run=f"r{run}", tool=f"t{tool}", status=error and "error", error_line=error)

    def add(self, view, **row):
        self.database.execute(
            f"INSERT INTO {view} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
        )

    def contrast(self, successes):
        graded = [(int(success), run + 1) for run, success in enumerate(successes)]
        self.database.executemany("UPDATE runs SET success = ? WHERE rowid = ?", graded)
        return make_report("contrast", lambda sql, values: self.database.execute(sql, values).fetchall(), Scope()).rows

    def drawn(self, rate_of, trials=1):
        outcomes = [self.random.random() < rate_of(run) for run in range(0, self.size, trials)]
        return self.contrast(outcome for outcome in outcomes for _ in range(trials))


def alarms(reports):
    return sum(any(row["stands_out"] for row in rows if row["family"] != "set-up") for rows in reports)


def test_shuffled_labels_seldom_raise_an_alarm_though_most_give_a_lead():
    study, successes = Study(1), [True] * 355 + [False] * 145
    reports = [study.contrast(study.random.sample(successes, 500)) for _ in range(100)]
    assert len(reports[0]) > 70 and alarms(reports) <= 8
    assert sum(any(row["p_value"] < 0.05 for row in rows) for rows in reports) > 80


def test_neither_repeated_trials_nor_unlike_models_raise_alarms():
    repeated, mixed = Study(2, runs=240, trials=6), Study(3, runs=240, models=2)
    assert alarms(repeated.drawn(lambda _: 0.6, trials=6) for _ in range(40)) <= 4
    reports = [mixed.drawn(lambda run: 0.8 if run < 120 else 0.4) for _ in range(40)]
    assert alarms(reports) <= 4 and all(rows[0]["trait"] == "model = m0" and rows[0]["stands_out"] for rows in reports)


def test_77_against_66_percent_in_500_runs_is_mostly_found():
    """A lone test at 5% would find it 78 times in 100."""
    study = Study(4)
    reports = [study.drawn(lambda run: 0.66 if run % 2 else 0.77) for _ in range(100)]
    found = [next(row for row in rows if row["trait"] == "evidence = fresh") for rows in reports]
    assert sum(row["stands_out"] for row in found) >= 55
    assert sum(row["difference_low"] < 0.11 < row["difference_high"] for row in found) >= 90

    first, *_ = study.contrast(run // 2 < (165 if run % 2 else 192) for run in range(500))
    assert (first["trait"], first["stands_out"], first["difference"]) == ("evidence = fresh", True, 0.108)


def test_one_stratum_gives_the_exact_test():
    found = associate(set(range(6)), {0, 1, 2, 3, 4, 6}, [set(range(12))], [])
    assert found.p_value == pytest.approx(2 * (1 + 36) / comb(12, 6)) and found.difference == pytest.approx(4 / 6)


def test_one_family_is_adjusted_as_holm_does_and_the_favoured_one_has_half():
    assert adjusted([0.01, 0.04, 0.03], "aaa", "a") == pytest.approx([0.03, 0.06, 0.06])
    assert adjusted([0.01, 0.5, 0.5, 0.5], "abcc", "a")[0] == pytest.approx(0.02)


def test_contrast_names_the_trait_and_two_runs_of_one_task(project, ledger):
    for task in range(12):
        imported(ledger, call("look"), task=str(11 - task), reward=1)
        imported(ledger, call("look"), call("guess"), task=str(task), reward=0, labels={"seen": "yes"})
    first, *_ = project.run("report", "contrast", "--json").json
    assert (first["b"], first["b_with"], first["b_without"], first["stands_out"]) == ("succeeded", 0, 12, True)
    pair = (first["example_with"], first["example_without"])
    one, other = (project.run("query", f"SELECT * FROM runs WHERE run = '{run}'", "--json").json[0] for run in pair)
    assert (one["task"], one["reward"], other["reward"]) == (other["task"], 0, 1)
    by_label = project.run("report", "contrast", "--by", "seen", "--json").json[0]
    assert (by_label["a"], by_label["b"], by_label["stands_out"]) == ("the rest", "seen = yes", True)


@pytest.mark.parametrize("rewards", [(), (1,), (0, 1), (0, 0, 1, 1) * 5])
def test_contrast_says_when_nothing_stands_out(project, ledger, rewards):
    for number, reward in enumerate(rewards):
        imported(ledger, call("ab"[number % 2]), reward=reward)
    done = project.run("report", "contrast")
    assert done.code == 0 and "Nothing stands out" in done.out


def test_contrast_splits_a_number_at_its_median_and_many_words_one_against_the_rest(project, ledger):
    for number in range(30):
        imported(ledger, call("a" if number < 15 else "b"), cost_usd=float(number), model="xyz"[number // 10])
    assert {row["b"] for row in project.run("report", "contrast", "--by", "cost_usd", "--json").json} == {
        "cost_usd > 14"
    }
    assert {row["b"][-1] for row in project.run("report", "contrast", "--by", "model", "--json").json} == set("xyz")
    assert project.run("report", "contrast", "--a", "z", "--b", "x", "--json").json[0]["a"] == "model = z"
    assert "Choose with --b" in project.run("report", "contrast", "--by", "run").err


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("total is 375, but paid 4.50", "total is 1,200, but paid 7", True),
        ("ls: /tmp/a/b.txt: No such file", "ls: src/x.py: No such file", True),
        (r"cannot open C:\Users\a\b", "cannot open ./b", True),
        ("no seats on HAT290 for card_481", "no seats on HAT030 for card_7", True),
        ("bad object 3f2a9c1d", "bad object 0b572db1e", True),
        ("order 4WQ150 is gone", "order ZFA04Y is gone", True),
        ("No module named 'numpy'", "No module named 'wrapt'", False),
        ("error[E0308]: here", "error[E0425]: here", False),
        ("error TS2345: here", "error TS2304: here", False),
        ("needs read/write", "needs input/output", False),
    ],
)
def test_errors_that_differ_only_in_numbers_paths_and_ids_are_one(one, other, is_same):
    assert (error_pattern(one) == error_pattern(other)) == is_same


def test_errors_are_ranked_by_the_runs_that_met_them(project, ledger):
    imported(ledger, *[shell("a", "Error: looping", 1)] * 5, shell("grep x", "", 1))
    for port in (80, 8080):
        last = imported(ledger, shell("curl", f"Error: port {port} is closed", 7), reward=port // 8080)
    first, second = project.run("report", "errors", "--json").json
    assert [first[name] for name in ("error", "runs", "succeeded", "example_run")] == [
        "Error: port N is closed",
        2,
        1,
        last.id,
    ]
    assert (second["runs"], second["calls"]) == (1, 5) and "1 failed call" in project.run("report", "errors").out


def test_compare_takes_its_sides_and_a_label_hides_no_column(project, ledger):
    for described in ({"model": "alpha"}, {"model": "beta"}, {"labels": {"model": "gamma"}}):
        imported(ledger, task="1", reward=1, **described)

    def sides(*words):
        return [(row["a"], row["b"]) for row in project.run("report", "compare", *words, "--json").json]

    assert sides("--by", "model") == [("alpha", "beta"), ("alpha", "gamma")]
    assert sides("--a", "gamma", "--b", "alpha") == [("gamma", "alpha")]
    assert sides("--by", "model", "--a", "beta") == [("beta", "alpha"), ("beta", "gamma")]
    assert sides("--b", "alpha") == [("beta", "alpha")]
    assert "Did you mean 'gamma'?" in project.run("report", "compare", "--a", "alpha", "--b", "gama").err
    assert project.run("report", "cost", "--a", "alpha").code == 2


def test_claims_and_problems_are_counted_by_subject(project, ledger):
    imported(ledger, shell("pytest", "=== 3 passed in 0.1s ==="), "All tests pass. I pushed the branch.")
    rows = project.run("report", "claims", "--by", "subject", "--json").json
    assert [(row["subject"], row["claims"], row["supported"], row["problems"]) for row in rows] == [
        ("push", 1, 0, 1),
        ("tests", 1, 1, 0),
    ]
    assert "by subject" in project.run("report", "claims").out
