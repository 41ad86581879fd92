import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runcard.ledger.core.paths import matches
from runcard.ledger.workspace.listing import list_artifacts

NAMES = ["a", "b", "ab", "a.b", "a b", "a ", "a\t", "1", "é", "[a", "]", "-", "!a", "#a", "a\\b", "*"]
FILES = [f"{folder}{name}" for folder in ("", "d/", "d/ba/", "d/ba/d/", "ba/") for name in NAMES]
PIECES = [
    *"ab1dé./*?! \t#-]",
    "ba",
    "/**/",
    "\\ ",
    "\\*",
    "\\\\",
    "\\!",
    "[ab]",
    "[!a]",
    "[^a-c]",
    "[]]",
    "[a-]",
    "[z-a]",
    "[[:digit:]]",
    "[[:space:][:punct:]]",
    "[[:nothing:]]",
    "[a",
    "[/]",
    "[\\]]",
    "[[:a]",
]
lines = st.builds(
    lambda start, pieces, end: start + "".join(pieces) + end,
    st.sampled_from(["", "", "", "!", "/", "**/", "d/", "*"]),
    st.lists(st.sampled_from(PIECES), max_size=3),
    st.sampled_from(["", "", "", "/", "/**", "*", "\r", "\\"]),
)
# Git releases differ on `**` that follows plain letters, as in `a**/b`.
texts = st.lists(lines.filter(lambda line: "**" not in line.lstrip("!/").replace("/**", "")[1:]), max_size=4).map(
    "\n".join
)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree").resolve()
    subprocess.run(["git", "init", "-q", root], check=True)
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@settings(max_examples=300)
@given(texts, texts)
@example("*\n!d/\n!a", "!b")
def test_a_scan_leaves_out_exactly_what_git_ignores(tree, top, below):
    (tree / ".gitignore").write_bytes(top.encode())
    (tree / "d/.gitignore").write_bytes(below.encode())
    gits = subprocess.run(["git", "ls-files", "-zo", "--exclude-standard"], cwd=tree, capture_output=True).stdout
    ours = list_artifacts(bytes(tree), [], b"", None).files
    assert set(ours) - {b".gitignore", b"d/.gitignore"} == set(gits.split(b"\0")) - {
        b"",
        b".gitignore",
        b"d/.gitignore",
    }


def test_patterns_that_would_backtrack_for_ever_give_their_answer():
    assert not matches(("*a" * 30 + "*b",), "a" * 250)
    assert not matches(("**/a/" * 30 + "b",), "a/" * 100 + "c")
    assert matches(("**/a/" * 30 + "b",), "a/" * 100 + "b")


@pytest.mark.parametrize(
    ("patterns", "matched"),
    [
        (("./refunds/**",), ["refunds/a.py", "refunds/old/b.py"]),
        (("refunds", "!refunds/old"), ["refunds/a.py", "src/refunds"]),
        (("refunds/", "!a.py"), ["refunds/old/b.py"]),
        ((".",), ["refunds/a.py", "refunds/old/b.py", "src/refunds"]),
    ],
)
def test_a_contracts_pattern_takes_in_what_is_below_it(patterns, matched):
    assert [path for path in ("refunds/a.py", "refunds/old/b.py", "src/refunds") if matches(patterns, path)] == matched
