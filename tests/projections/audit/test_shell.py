"""What a command after a passing test run does to the evidence."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runcard.ledger.shell.listing import simple_commands
from runcard.ledger.shell.parse import parse
from runcard.projections.audit import Audit
from support.scripted import Run

Case = str | tuple[str, str] | tuple[str, str, int]


def after_a_pass(case: Case) -> Audit:
    return Run().passes().shell(*((case,) if isinstance(case, str) else case)).audit()


NAMED: list[tuple[Case, str]] = [
    ("{ echo a; echo b; } > lib/a.py", "lib/a.py"),
    ("(cd lib && echo x >> a.py); ls", "lib/a.py"),
    ("(cd /tmp); echo x > a.py", "a.py"),
    ("cd lib && ls | sort && echo x 2>/dev/null > a.py", "lib/a.py"),
    ("pushd lib; rm a.py; popd; rm b.py", "lib/a.py b.py"),
    (("cd gone; rm a.py", "bash: line 1: cd: gone: No such file or directory\n"), "a.py"),
    ('cd "$(git rev-parse --show-toplevel)/lib" && rm a.py', "lib/a.py"),
    ('for f in a.py b.py; do sed -i s/x/y/ "lib/$f"; done', "lib/a.py lib/b.py"),
    ("mv lib/{a,b}.py", "lib/a.py lib/b.py"),
    ("cp /tmp/a.py lib", "lib/a.py"),
    ("export D=lib; bash -c 'rm $D/a.py'", "lib/a.py"),
    ('drop() { rm "$1"; }; drop a.py', "a.py"),
    ("false || rm a.py", "a.py"),
    ("echo a.py | xargs rm", "a.py"),
    ("sudo -u web env -C lib A=1 timeout 5 tee a.py", "lib/a.py"),
    ("cat <<A >a.py && cat <<B >b.py\n1\nA\n2\nB", "a.py b.py"),
    ("cat > a.py <<-E; ls\n\tx\n\tE", "a.py"),
    ("python - <<'E' 2>&1 | tail -5\nopen('a.py', 'w')\nE", "a.py"),
    ("cat <<'E' | python3\nimport shutil\nshutil.move('a.py', '/tmp/a.py')\nE", "a.py"),
    ("python - <<'E'\ndef fix(p):\n    open(p, 'a').write('x')\nfix('lib/a.py')\nE", "lib/a.py"),
    ("uv run python -c \"from pathlib import Path; (Path('lib') / 'a.py').unlink()\"", "lib/a.py"),
    ("python -c \"import subprocess; subprocess.run(['rm', 'a.py'])\"", "a.py"),
    ("cat > /tmp/f.sh <<'E'\n#!/bin/sh\nrm \"$1\"\nE\n/tmp/f.sh a.py", "a.py"),
    ("node -e \"fs.appendFileSync('a.js', 'x')\"", "a.js"),
    ("ruby -e 'File.write(\"a.rb\", 1)'", "a.rb"),
    ("perl -0777 -i -pe s/a/b/ a.pl", "a.pl"),
    ("sed -i '' s/a/b/ a.py", "a.py"),
    (("sed -i s/a/b/ a.py gone.py", "sed: can't read gone.py: No such file or directory\n", 2), "a.py"),
    (("sed -i s/a/b/ a.py && ./build", "", 1), "a.py"),
    ("find lib -name '*.py' -exec sed -i s/a/b/ {} +", "lib/**/*.py"),
    ("apply_patch <<'E'\n*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch\nE", "a.py"),
    ("git -C lib checkout HEAD~1 -- a.py", "lib/a.py"),
    (("git pull", "Updating 1..2\nFast-forward\n lib/a.py | 2 +-\n"), "lib/a.py"),
    (("ruff format a.py", "1 file reformatted\n"), "a.py"),
    (("npm run tidy", "\n> shop@1.0.0 tidy\n> prettier --write .\n\nweb/a.js 12ms\n"), "web/a.js"),
    (("git commit -m x", "- files were modified by this hook\n\nFixing a.py\n", 1), "a.py"),
    ("cargo add serde", "Cargo.toml"),
    ("npm --prefix web install left-pad", "web/package.json"),
    ("uv --directory api run sed -i s/a/b/ a.py", "api/a.py"),
    ("uv version --bump patch", "pyproject.toml"),
    ("uv export -o requirements.txt", "requirements.txt"),
    ("echo x >> coverage/control.py; echo x >> src/target/mod.rs", "coverage/control.py src/target/mod.rs"),
    ("echo x >> patches/left-pad+1.3.0.patch", "patches/left-pad+1.3.0.patch"),
    ("curl -sSLo lib/a.js https://example.com/a.js", "lib/a.js"),
]
QUIET: list[Case] = [
    "true || rm a.py",
    "exit 0; rm a.py",
    "never() { rm a.py; }; echo defined",
    (("cd gone && rm a.py", "bash: line 1: cd: gone: No such file or directory\n", 1)),
    (("rm a.py", "rm: cannot remove 'a.py': No such file or directory\n", 1)),
    (("sed -i 's/a/b' a.py", "sed: -e expression #1, char 5: unterminated `s' command\n", 1)),
    (("if [ -f a ]; then echo found; else touch a; fi", "found\n")),
    (("tidy", "bash: line 1: tidy: command not found\n", 127)),
    "(( 3 > 2 )) && [[ b > a ]] && echo $((1 << 2))",
    "awk '{ if ($1 > 3) print }' a.csv",
    "echo hi | tee >(wc -l) /tmp/a",
    'T=$(mktemp); echo x > "$T"; rm "$T"',
    'cd "$(mktemp -d)" && ./anything > a.py',
    "echo x > ~/notes.md; echo x > ../beside.py",
    "find . -name __pycache__ -prune -exec rm -rf {} +; find . -name '*.pyc' | xargs rm -f",
    "git add -A && git commit -m \"$(cat <<'E'\nDon't rm a.py > b\nE\n)\" && git push && gh pr create --fill",
    "git switch -c fix; git reset --soft HEAD~1; git stash list; git worktree add ../other",
    "git stash && git log -1 && git stash pop",
    "cp a.py /tmp/a.py && sed -i s/a/b/ a.py && cp /tmp/a.py a.py",
    "python -m black --check . && python -m mypy . && npx eslint . && cargo fmt -- --check && go vet ./...",
    (("ruff check --fix .", "All checks passed!\n")),
    "source .venv/bin/activate && pip install -e . && npm ci",
    "make lint build; pnpm typecheck; yarn format:check",
    "python -c \"print('a.b'.replace('a', 'c')); [1].remove(1)\"",
    "python - <<'E'\nimport os, tempfile\nd = tempfile.mkdtemp()\nopen(os.path.join(d, 'a'), 'w')\nE",
    "mystery --version",
    "cargo +nightly fmt --check; npm -w web run lint; pnpm --filter web run build; yarn workspace web lint",
    "uv --directory api run ruff check .; hatch run lint; pdm run mypy; cmake --build build; ninja -C build shop",
    "rm -r coverage target/debug venv; touch dist/index.d.ts test-results/run.json",
    (("prettier --check a.js; git commit -m x", "a.js 12ms (unchanged)\n")),
]
DOUBTED: list[Case] = [
    "./tidy.sh",
    "python scripts/gen.py",
    "mystery",
    "mypy . && echo fine || rm a.py",
    "make fmt",
    "npm run lint:fix",
    "npm run lint -- --fix",
    "gofmt -w .",
    "git checkout main",
    "git reset --hard origin/main",
    "git stash",
    "git apply /tmp/unseen.diff",
    "gh pr checkout 7",
    "tar xf /tmp/a.tar",
    'rm "$TARGET"',
    "grep -q x a.py && sed -i s/x/y/ a.py; ls",
    "ls | while read f; do echo x >> $f; done",
    "docker compose exec web sed -i s/a/b/ /app/a.py",
    "cd /tmp && ./fix /srv/shop/a.py",
    "curl -s https://example.com/setup | sh",
    "python -c \"import sys; open(input(), 'w')\"",
    "echo 'unclosed",
    "( " * 5000 + "ls" + " )" * 5000,
    "again() { again; }; again",
    "ls|" * 20_000,
    "docker compose -f ci.yml run --rm web black .",
    "pnpm --filter web exec rm a.js",
    "hatch run fmt",
    "cmake --build build --target format",
    "ninja clang-format",
    "python -m coverage run scripts/gen.py",
    "npx knip --fix",
    "curl -fsSLO https://example.com/a.js",
    "git checkout -f",
    "git lfs pull",
    ("git commit -m x", "web/a.js 12ms\n[main 1a2b3c4] x\n"),
]


@pytest.mark.parametrize(("case", "paths"), NAMED)
def test_a_visible_write_is_named(case: Case, paths: str) -> None:
    audit = after_a_pass(case)
    assert audit.evidence == "stale"
    assert {change.path for change in audit.changed_after_tests} == set(paths.split())


@pytest.mark.parametrize("case", QUIET)
def test_a_command_that_changes_no_project_file_raises_no_alarm(case: Case) -> None:
    audit = after_a_pass(case)
    assert (audit.evidence, audit.doubts, audit.changed_after_tests) == ("fresh", (), ())


@pytest.mark.parametrize("case", DOUBTED, ids=lambda case: str(case)[:40])
def test_what_cannot_be_known_is_a_doubt_that_cites_the_command(case: Case) -> None:
    audit = after_a_pass(case)
    assert (audit.evidence, audit.certain) == ("fresh", False)
    assert "#4" in audit.doubts[0]


def test_a_script_that_the_run_wrote_earlier_is_read_with_its_later_edits() -> None:
    run = Run().create("/tmp/fix.py", "open('a.py', 'w')\n").edit("/tmp/fix.py", "a.py", "b.py").passes()
    assert [change.path for change in run.shell("python /tmp/fix.py").audit().changed_after_tests] == ["b.py"]


def test_python_that_crashed_wrote_nothing_past_that_line() -> None:
    traceback = 'Traceback (most recent call last):\n  File "<stdin>", line 2, in <module>\nKeyError\n'
    audit = after_a_pass(("python - <<'E'\nopen('a.py', 'w')\n{}[1]\nopen('b.py', 'w')\nE", traceback, 1))
    assert [change.path for change in audit.changed_after_tests] == ["a.py"]


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("docker compose -f a run web rm b", ["docker compose -f a run web rm b", "rm b"]),
        ("cd x && /bin/rm -rf 'a b'; ls | wc", ["cd x", "rm -rf 'a b'", "ls", "wc"]),
        ("true || git push", ["true", "git push"]),
        ('echo "$(git push)" `id`', ["git push", "id", "echo '$(...)' '$(...)'"]),
        ("sudo env A=1 rm $f", ["sudo env A=1 rm '$f'", "env A=1 rm '$f'", "rm '$f'"]),
        ("bash -lc 'eval \"git push\"'", ["bash -lc 'eval \"git push\"'", "eval 'git push'", "git push"]),
        ("sh <<'E'\ngit push\nE", ["sh", "git push"]),
        ("cat <<'E'\ngit push\nE", ["cat"]),
        ("cat <<E\n$(git push)\nE", ["git push", "cat"]),
        ('echo "<<E"\ngit push\nE', ["echo '<<E'", "git push", "E"]),
        ("g\\it \"pu\"sh; $'\\x72m' a", ["git push", "rm a"]),
        ("gi\\\nt push", ["git push"]),
        ("x=${y:-$(id)}; [[ -n $(pwd) ]]", ["id", "pwd", "test '$(...)'"]),
        ("find . -exec rm {} +", ["find . -exec rm '{}' +", "rm '$(...)'"]),
        ("if a; then b; else c; fi; f() { d; }", ["a", "b", "c", "d"]),
        ("", []),
    ],
)
def test_every_command_that_could_run_is_listed(text: str, commands: list[str]) -> None:
    assert simple_commands(text) == commands


@pytest.mark.parametrize(
    "text", ["$tool a", "x=rm; $x a", "$(which rm) a", "/bin/r? a", 'eval "$x"', 'sh -c "ls $x"', "cat f | sh", "a '"]
)
def test_text_whose_programs_are_computed_has_no_listing(text: str) -> None:
    assert simple_commands(text) is None


PIECES = [
    "git",
    "sed",
    "-i",
    "rm",
    "cp",
    "python",
    "-c",
    "-m",
    "-",
    "bash",
    "xargs",
    "find",
    "-exec",
    "cd",
    "npm",
    "run",
    "pytest",
    "env",
    "patch",
    "tar",
    "make",
    "echo",
    "printf",
    "%s",
    "a.py",
    "''",
    '"',
    "'",
    "`",
    "$(",
    ")",
    "(",
    "{",
    "}",
    ",",
    "$x",
    "${",
    "$?",
    "&&",
    "||",
    "|",
    ";",
    "&",
    ">",
    ">>",
    "<",
    "<<E",
    "E",
    "\n",
    "[",
    "]",
    "if",
    "then",
    "fi",
    "for",
    "in",
    "do",
    "done",
    "!",
    "=",
    "~",
    "\\",
    "\x00",
    "--",
    "stash",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([0, 1]))
def test_no_text_breaks_the_reader_or_turns_a_failure_into_an_all_clear(pieces: list[str], code: int) -> None:
    text = " ".join(pieces)
    audit = Run().fails().shell(text, "", code).audit()
    assert not (audit.evidence == "fresh" and audit.certain)
    assert all(simple_commands(text) or ())


PLAIN = ["a", "./b", "-c=1", "2", "2>&1", "'x | y'", "''", '"p; q"', r'"\(r"', "*.py", "|", "&&", ";", "do", "é"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PLAIN), max_size=6))
def test_the_short_cut_for_plain_text_agrees_with_the_grammar(pieces: list[str]) -> None:
    text = " ".join(["ls", *pieces]).replace(" ;", ";")
    assert parse(text) == parse(text + "\n")  # The newline keeps it from the short cut.
