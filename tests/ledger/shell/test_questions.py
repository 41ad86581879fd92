"""What can be told of shell text without running it."""

import pytest

from runcard.ledger.shell.exits import commands_in
from runcard.ledger.shell.read_only import only_reads


@pytest.mark.parametrize(
    "command",
    [
        "sort --out=f a",
        "sort --o f a",
        "shuf --outp=f a",
        "sort '--output=my file' a",
        "sort '-omy file' a",
        "sort --compress=./x a",
        "cat a | sort --out=f",
        "rg --pre ./x a",
        "rg --pre=./x a",
        "rg --hostname-bin ./x a",
        "git diff '--output=my file'",
        "git diff --ext-diff",
        "git grep -nO./x a",
        "git grep --open=./x a",
        "sed -n 1p '-i.my copy' a",
        "diff3 --diff-program=./x a b c",
        "file -C -m magic",
        "tree -R -L 1 -H .",
        "cloc --out=f .",
        "cloc -report-file f .",
    ],
)
def test_an_option_that_writes_or_runs_a_program_counts_however_it_is_spelled(command):
    assert not only_reads(command)


@pytest.mark.parametrize(
    "command",
    ["sort -u -- a", "rg --pretty -o a", "git log --oneline", "git grep -o a", "git diff --text", "cloc --by-file ."],
)
def test_other_options_of_those_programs_only_read(command):
    assert only_reads(command)


def chain_of_functions(length):
    definitions = "".join(f"f{number}() {{ f{number + 1}; }}\n" for number in range(length))
    return definitions + "f0"


def test_calls_that_are_nested_too_deeply_cannot_be_listed():
    assert [command.program for command in commands_in(chain_of_functions(2))] == ["f2", "f1", "f0"]
    assert commands_in(chain_of_functions(250)) is None
