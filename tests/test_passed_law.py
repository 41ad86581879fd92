"""If `passed` exits 0, each of its checks, as really written, last passed on exactly these bytes.

The model never reads the ledger. Each check appends what it was, what it saw and how it ended to a file outside the
tree, and git says which files are the project's. RUNCARD_TEST_LAW_EXAMPLES=100 makes the search longer.
"""

import json
import os
import shutil
import subprocess
import tempfile
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from support.project import Project

FILES = ("value.txt", "src/app.txt", "build/made.txt", "htmlcov/page.txt")  # The last looks like a cache.
TOKENS = ("4f9Qz7LmW2xK8vRt", "9hT3bN6cY1dP5sJw")  # The service accepts only the first.
SHAPES = {
    "plain": "{run}",
    "piped": "{run} | tail -1",
    "printed_over": "{run}; echo done",
    "swallowed": "({run} >/dev/null)||true",
    "passed_over": "{run}; env >/dev/null",
    "nested": "sh -c '{run} | cat'",
    "lines": "{run}\necho done",
    # It tests other bytes than those that are there before and after.
    "swapped": "cp -p {file} {outside}/kept && echo good >{file} && {run}; s=$?; cp -p {outside}/kept {file}; exit $s",
}
PROBE = f"""
status=0 seen=
for file in {" ".join(FILES)}; do
    text=; [ -f $file ] && read text <$file
    seen="$seen $file=$text"
    [ $file = $2 ] && [ "$text" = bad ] && status=1
done
[ "${{API_TOKEN:-{TOKENS[0]}}}" = {TOKENS[0]} ] && [ ! -e "${{0%/*}}/service-is-down" ] || status=1
echo "$(pwd -P)|$1$API_TOKEN|$status|$seen" >>"${{0%/*}}/ran"
exit $status
"""


@dataclass(frozen=True, order=True)
class Written:
    """A check as its author wrote it. It fails if `file` says "bad", the token is wrong or the service is down."""

    file: str
    shape: str
    token: str
    covers: bool

    @property
    def name(self):
        return f"{self.shape}-{FILES.index(self.file)}-{self.covers}"

    def command(self, outside):
        run = f"{self.token and f'API_TOKEN={self.token} '}sh {outside}/probe {self.name} {self.file}"
        return SHAPES[self.shape].format(run=run, file=self.file, outside=outside)

    def table(self, name, outside):
        covers = f"covers = ['/{self.file}']\n" if self.covers else ""
        return f"[[check]]\nid = '{name}'\nrun = {json.dumps(self.command(outside))}\n{covers}"


files = st.sampled_from(FILES)
checks = st.builds(
    Written,
    file=files,
    shape=st.sampled_from(["plain"] * 4 + list(SHAPES)),
    token=st.sampled_from(["", "", "", TOKENS[0], *TOKENS]),
    covers=st.sampled_from([False, False, True]),
)
# Most changes are followed by a check, or few sequences would ever reach a PASS.
then = st.sampled_from([("check",), ("check", "--reuse"), ("check", "--reuse"), ()])


class PassedLaw(RuleBasedStateMachine):
    def __init__(self, tally):
        super().__init__()
        self.tally = tally
        self.outside = Path(tempfile.mkdtemp()).resolve()
        (self.outside / "probe").write_text(PROBE)
        (self.outside / "ran").touch()
        self.project = Project(self.outside / "shop")
        self.here = self.project.root
        self.noes_in_a_row = 0
        self.by_command = {}
        self.tasks = {}  # By the id of its one check: that check, and the file that it ignores.
        self.of_run = defaultdict(set)  # What was given to each run beside the project's checks.
        self.commit_contracts = {}  # For a run whose last check had --contract-from.

    def teardown(self):
        shutil.rmtree(self.outside)

    def runcard(self, *arguments):
        return self.project.run(*arguments, cwd=self.here)

    def git(self, *arguments):
        """Git refuses some requests, such as a checkout over local changes, and then nothing has happened."""
        try:
            return self.project.git(*arguments, cwd=self.here)
        except subprocess.CalledProcessError:
            return ""

    def write(self, name, text):
        (path := self.here / name).parent.mkdir(exist_ok=True)
        path.write_text(text + "\n") if text else path.unlink(missing_ok=True)

    def checks_in(self, contract):
        return {self.by_command[table["run"]] for table in tomllib.loads(contract).get("check", [])}

    def check(self, arguments, command=None):
        if not arguments:
            return
        options = ["--covers", f"/{command.file}"] if command and command.covers else []
        given = [*options, "--", command.command(self.outside)] if command else []
        done = self.runcard(*arguments, "--json", *given)
        if done.out:  # Otherwise it was refused, or there was nothing to check.
            run = done.json["run"]
            self.of_run[run] |= {command} if command else set()
            self.commit_contracts.pop(run, None)
            if "--contract-from" in arguments:
                self.commit_contracts[run] = self.git("show", f"{arguments[-1]}:runcard.toml")

    @initialize(written=st.lists(checks, max_size=2), ignored=st.booleans(), twin=st.booleans())
    def begin(self, written, ignored, twin):
        for name in FILES:
            self.write(name, "good")
        self.write(".gitignore", "build/" if ignored else None)
        self.write_contract(written, twin, ())
        self.project.commit()
        self.git("branch", "other")
        self.check(("check",))

    @rule(written=st.lists(checks, max_size=2), twin=st.booleans(), then=then)
    def write_contract(self, written, twin, then):
        if twin and written and written[0].token:  # Two checks that differ only in a secret.
            written = [replace(written[0], token=token) for token in TOKENS]
        self.by_command |= {each.command(self.outside): each for each in written}
        self.write("runcard.toml", "".join(each.table(f"c{at}", self.outside) for at, each in enumerate(written)))
        self.check(then)

    @rule(name=files, text=st.sampled_from(["good", "fine", "bad", "bad", None]), then=then)
    def edit(self, name, text, then):
        self.write(name, text)
        self.check(then)

    @rule(name=files, then=then)
    def break_a_file_and_keep_its_size_and_times(self, name, then):
        if (path := self.here / name).exists():
            self.write(name, "fin")
            self.check(("check",))
            before = path.stat()
            self.write(name, "bad")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            self.check(then)

    @rule(then=then)
    def repair(self, then):
        for name in FILES:
            self.write(name, "good")
        (self.outside / "service-is-down").unlink(missing_ok=True)
        self.check(then)

    @rule(then=then)
    def break_the_service(self, then):
        (self.outside / "service-is-down").touch()
        self.check(then)

    @rule(
        source=st.sampled_from([".gitignore", "src/.gitignore", "exclude"]),
        pattern=st.sampled_from(["build/", "*.txt", "*.txt\n!value.txt", "app.*", None]),
        then=then,
    )
    def ignore(self, source, pattern, then):
        self.write(self.project.root / ".git/info/exclude" if source == "exclude" else source, pattern)
        self.check(then)

    @rule(
        name=files,
        verb=st.sampled_from(["add -f", "add -f", "rm -q --cached", "update-index --skip-worktree"]),
        then=then,
    )
    def track(self, name, verb, then):
        self.git(*verb.split(), name)
        self.check(then)

    @rule(then=then)
    def commit(self, then):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")
        self.check(then)

    @rule(
        command=st.sampled_from(
            ["checkout other", "checkout main", "checkout HEAD~", "checkout .", "stash -u", "stash pop"]
        ),
        then=then,
    )
    def use_git(self, command, then):
        self.git(*command.split())
        if "<<<<<<<" in self.read("runcard.toml") or self.git("ls-files", "--unmerged"):
            self.git("reset", "--hard")
        self.check(then)

    @rule(place=st.sampled_from(["shop", "beside", "shop/inside"]), then=then)
    def go_to_a_worktree(self, place, then):
        if not (self.outside / place).exists():
            self.git("worktree", "add", "--detach", self.outside / place)
        self.here = self.outside / place
        self.check(then)

    @rule(command=checks, reuse=st.booleans())
    def check_a_command(self, command, reuse):
        self.check(("check", "--reuse") if reuse else ("check",), command)

    @rule(revision=st.sampled_from(["HEAD", "other"]), reuse=st.booleans())
    def check_a_commits_contract(self, revision, reuse):
        self.check(("check", *["--reuse"] * reuse, "--contract-from", revision))

    @rule(written=checks, ignored=st.none() | files, by=st.sampled_from([(), ("--as", "dana")]), then=then)
    def start_a_task(self, written, ignored, by, then):
        name = f"task{len(self.tasks)}"
        self.tasks[name] = written, ignored
        terms = f"goal = '{name}'\nowner = 'dana'\nignore = {[f'/{ignored}'] if ignored else []}\n"
        (contract := self.outside / f"{name}.toml").write_text(terms + written.table(name, self.outside))
        if (done := self.runcard("start", "--contract", contract, "--json", *by)).code == 0:
            self.of_run[done.json["run"]].add(written)
        self.check(then)

    @rule(
        command=st.sampled_from(
            ["stop", "close --as dana", "close --as dana", "start", "start --as dana", "verdict pass"]
        ),
        then=then,
    )
    def govern(self, command, then):
        self.runcard(*command.split())
        self.check(then)

    def read(self, name):
        return (self.here / name).read_text() if (self.here / name).exists() else ""

    def last_status(self, written, paths):
        """Of its last execution here that saw these files as they are now, or of a later pass in another worktree."""
        for line in reversed((self.outside / "ran").read_text().splitlines()):
            folder, name, status, seen = line.split("|")
            texts = dict(each.split("=") for each in seen.split())
            is_same = all(texts[path] == self.read(path).strip() for path in paths)
            if name == written.name + written.token and is_same and (folder == str(self.here) or status == "0"):
                return int(status)
        return None

    @invariant()
    def the_law_holds(self):
        self.ask()
        if self.noes_in_a_row == 2:  # A wrong token or a stopped task would otherwise waste the rest of the sequence.
            self.repair(())
            mended = self.checks_in(self.read("runcard.toml")) or [Written(FILES[0], "plain", "", False)]
            mended = [replace(each, token=each.token and TOKENS[0]) for each in sorted(mended)]
            self.write_contract(mended, False, ())
            self.govern("start --as dana", ("check",))
            self.noes_in_a_row = 0
            self.ask()

    def ask(self):
        done = self.runcard("passed", "--json")
        self.tally["asked"] += 1
        self.noes_in_a_row = self.noes_in_a_row + 1 if done.code else 0
        if done.code != 0:
            return
        run, named = done.json["run"], [self.tasks[name] for name in done.json["checks"] if name in self.tasks]
        of_project = self.checks_in(self.commit_contracts.get(run, self.read("runcard.toml")))
        watched = set(FILES) & set(self.git("ls-files", "--cached", "--others", "--exclude-standard").split())
        watched -= set(self.git("ls-files", "--others", "htmlcov").split())
        watched -= {ignored for _, ignored in named if not of_project}
        required = of_project | self.of_run[run] | {written for written, _ in named}
        assert required, done.out
        for written in required:
            status = self.last_status(written, watched & {written.file} if written.covers else watched)
            assert status == 0, f"{written} {'failed' if status else 'never ran'} on these files, yet: {done.out}"
        kinds = {"a task": named, "a commit's contract": run in self.commit_contracts}
        kinds |= {"a worktree": self.here != self.project.root, "an ignored file": len(watched) < len(FILES)}
        kinds |= {"covers": any(each.covers for each in required), "a secret": any(each.token for each in required)}
        kinds |= {"a hidden exit code": any(each.shape != "plain" for each in required), "yes": True}
        self.tally.update(kind for kind, applies in kinds.items() if applies)


def test_passed_says_yes_only_if_each_check_last_passed_on_these_bytes():
    tally, examples = Counter(), int(os.environ.get("RUNCARD_TEST_LAW_EXAMPLES", 12))
    run_state_machine_as_test(
        lambda: PassedLaw(tally), settings=settings(max_examples=examples, stateful_step_count=25)
    )
    print(dict(tally))
    # A law about yes proves nothing unless yes is reached, and in most kinds of setting.
    assert tally["yes"] > tally["asked"] / 5 and len(tally) >= 7, tally
