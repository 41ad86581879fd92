"""Probes and small breaks, in each language's own syntax."""

import ast
from pathlib import Path

import pytest

from runcard.ledger.checks.trials.line_reports import hits_in
from runcard.ledger.checks.trials.rewriting.mutants import mutant_of
from runcard.ledger.checks.trials.rewriting.source import ChangedSource

ROOT = Path(__file__).parents[3]
WRAPPED = {
    "py": "def f(a, b):\n    {}\n",
    "js": "function f(a, b) {{\n  {}\n}}\n",
    "go": "package p\nfunc f(a, b int) int {{\n\t{}\n}}\n",
    "rs": "fn f(a: u8, b: u8) -> u8 {{\n    {}\n}}\n",
}


def first_break(suffix, statement):
    source = ChangedSource(f"a.{suffix}", b"", WRAPPED[suffix].format(statement).encode())
    inner = next(each for each in source.statements if each.function)
    mutant = mutant_of(source, inner)
    return mutant and mutant.change


@pytest.mark.parametrize(
    ("suffix", "statement", "change"),
    [
        ("py", "return a <= b + 1", "a <= b + 1 to a < b + 1"),
        ("py", "return a and b", "a and b to a or b"),
        ("py", "validate(a)", "validate(a) removed"),
        ("py", "return g(a)", "return g(a) to return None"),
        ("py", "if a: return b", "a to its opposite"),
        ("js", "return a - b;", "a - b to a + b"),
        ("js", "this.count += 1;", "this.count += 1; removed"),
        ("go", "return a * b", "a * b to a + b"),
        ("rs", "a / b", "a / b to a * b"),
        ("py", "logger.debug('%s', a + b)", None),
        ("py", "raise ValueError(a + b)", None),
        ("py", "if a > b: print('over')", None),
        ("py", "a = b or sys.platform == 'os2'", None),
        ("js", "if (a && process.platform === 'win32') { return b; }", None),
        ("js", "this.group = undefined;", None),
        ("js", "console.log(a < b);", None),
        ("go", "if err != nil { return 0 }", None),
        ("rs", 'println!("{}", a + b);', None),
    ],
)
def test_the_one_break_of_a_statement(suffix, statement, change):
    assert first_break(suffix, statement) == change


def test_only_statements_with_a_changed_line_of_their_own_count():
    before = b"def f(a):\n    x = g(\n        1,\n    )\n    return x\n"
    after = b'def f(a):\n    """Doc."""\n    x = g(\n        2,\n    )\n    # Why.\n    if a:\n        return x\n'
    assert [each.line for each in ChangedSource("a.py", before, after).statements] == [3, 7]


@pytest.mark.parametrize("folder", ["ledger/checks", "ledger/shell"])
def test_real_code_still_parses_with_a_probe_on_every_statement_and_with_stubs(folder):
    for path in sorted((ROOT / folder).glob("*.py")):
        source = ChangedSource(path.name, b"", path.read_bytes())
        if not source.statements:
            continue
        probed = source.with_probes({statement: number for number, statement in enumerate(source.statements, 1)})
        assert ast.get_docstring(ast.parse(probed)) == ast.get_docstring(ast.parse(source.data))
        assert probed.count(b"_runcard_(") == len(source.statements) + 1
        ast.parse(source.with_stubs("raising"))


def test_a_coverage_report_is_read_in_either_form_and_a_damaged_one_names_nothing():
    lcov = b"SF:/build/app/src/a.rb\r\nDA:1,3\r\nDA:2,0\r\nend_of_record\r\n"
    cobertura = (
        b'<coverage><class filename="a.rb"><line number="1" hits="3"/><line number="2" hits="0"/></class></coverage>'
    )
    for report in (lcov, cobertura):
        assert hits_in(report, ["src/a.rb", "src/b.rb"]) == {"src/a.rb": {1: True, 2: False}}
    assert hits_in(cobertura, ["src/a.rb", "lib/a.rb"]) == {}
    assert hits_in(cobertura[:-5], ["src/a.rb"]) == {}
