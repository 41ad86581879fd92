"""Package managers, and the tasks that a project defines for them and for `make`."""

import re

from msgspec.structs import replace

from runcard.ledger.shell.options import Options, names

from .formatters import FORMATTERS
from .scene import MayTest, ReadCommand, Scene, Unseen
from .tables import LEAVES_MANIFEST, TASK_RUNNERS

_NAME_WORD = re.compile(r"[A-Za-z][a-z0-9]*")
_REWRITES = frozenset({"--fix", "--write", "-u", "--update", "--update-snapshots"})
# What a task's name suggests. A name with a word from the first list is never taken as harmless.
_WRITING_WORDS = names("fix write update generate gen codegen apply bump release migrate sync tidy upgrade")
_CHECKING_WORDS = names("check checks verify validate dry diff")
_FORMATTING_WORDS = names("fmt format prettier prettify style")
_HARMLESS_WORDS = names(
    "lint lints eslint typecheck types type tsc mypy pyright vet clippy build compile assemble package clean help "
    "list audit analyze status info dev start serve preview ci test tests coverage bench html"
)
_MAY_TEST_WORDS = _CHECKING_WORDS | names("ci test tests coverage release")
_TASK_WORDS = _WRITING_WORDS | _CHECKING_WORDS | _FORMATTING_WORDS | _HARMLESS_WORDS
# These take several tasks. With other runners, the operands after the first are the task's own arguments.
_TAKE_SEVERAL_TASKS = names("make gmake mvn mvnw gradle gradlew turbo")
_NO_NEWS = re.compile(r"up.to.date|no changes|Audited \d|Bundle complete", re.IGNORECASE)


def read_install(command: ReadCommand, scene: Scene, arguments: list[str], manifests: tuple[str, ...]) -> None:
    options = Options(arguments, "--prefix --filter --registry -C --cwd")
    if options.has(LEAVES_MANIFEST) or command.status:
        return
    if manifests and (options.operands or command.argv[1:3] == ["mod", "edit"]):
        for name in manifests:
            scene.wrote(command, f"{options.value('--prefix -C --cwd') or '.'}/{name}")
    elif not _NO_NEWS.search(scene.output) and "version" not in command.argv:
        scene.unseen(command, "may have changed a lock file")


def read_task(runner: str, command: ReadCommand, scene: Scene, arguments: list[str]) -> Unseen | None:
    """Notes what a task visibly did. Returns a doubt if it may also have changed other files."""
    options = Options(arguments, TASK_RUNNERS[runner])
    tasks = [word for word in options.operands if "=" not in word and not word.isdigit()]
    if _ran_no_task(runner, options, tasks, scene.output):
        return None
    doubt = scene.doubt(command, "runs a task that may change files")
    if not _REWRITES.isdisjoint(arguments):
        return doubt
    if tasks and _follow_echoed_script(tasks[0], command, scene):
        return None
    if _names_suggest_changes(runner, tasks):
        return doubt
    return None


def _ran_no_task(runner: str, options: Options, tasks: list[str], output: str) -> bool:
    is_make = runner.endswith("make")
    if options.has("--dry-run --list --just-print") or (is_make and options.has("-n -q")):
        return True
    if is_make and "No rule to make target" in output and len(tasks) == 1:
        return True
    return bool(tasks) and f'Missing script: "{tasks[0]}"' in output


def _follow_echoed_script(task: str, command: ReadCommand, scene: Scene) -> bool:
    """Notes the effects of the task's script, if the output shows it. True if that accounts for all that it did."""
    script = _echoed_script(task, scene.output)
    if script is None:
        return False
    first = len(scene.effects)
    scene.run_text(script, replace(command, status=command.status or None), [])
    inner = scene.effects[first:]
    scene.effects[first:] = [effect for effect in inner if not isinstance(effect, MayTest)]
    return not any(isinstance(effect, MayTest) and effect.otherwise for effect in inner)


def _names_suggest_changes(runner: str, tasks: list[str]) -> bool:
    if runner == "ninja":  # Most of its targets are things to build, under any name.
        return any(map(sounds_like_a_rewrite, tasks))
    if runner.split()[0] not in _TAKE_SEVERAL_TASKS:
        tasks = tasks[:1]
    for task in tasks:
        sounds_harmless = bool(_words_of(task) & (_CHECKING_WORDS | _HARMLESS_WORDS))
        if sounds_like_a_rewrite(task) or not sounds_harmless:
            return True
    return False


def _echoed_script(task: str, output: str) -> str | None:
    """npm and pnpm print a script's text before they run it."""
    if "> " not in output:
        return None
    found = re.search(rf"(?m)^> \S+ {re.escape(task)}(?: /\S*)?\r?\n> (.+)", output)
    if found is None:
        return None
    text = found[1].strip()
    runs_the_same_task = re.search(rf"run {re.escape(task)}(?:\s|$)", text)
    return None if runs_the_same_task else text


def _words_of(task: str) -> set[str]:
    return {word.lower() for word in _NAME_WORD.findall(task)}


def is_task_name(name: str) -> bool:
    """Whether the name starts like a task's, as `test:unit` does, and is neither a path nor a formatter."""
    first = _NAME_WORD.match(name)
    if first is None or first[0] not in _TASK_WORDS:
        return False
    is_path = "." in name or "/" in name
    return not is_path and name not in FORMATTERS


def sounds_like_a_rewrite(task: str) -> bool:
    words = _words_of(task)
    if words & _WRITING_WORDS:
        return True
    return bool(words & _FORMATTING_WORDS) and not words & _CHECKING_WORDS


def names_other_work(command: ReadCommand) -> bool:
    """It runs a task whose name, such as `fmt` or `generate`, says that it does something other than test."""
    is_task = command.program in TASK_RUNNERS or " ".join(command.argv[:2]) in TASK_RUNNERS
    words = _words_of(" ".join(word for word in command.argv[1:4] if not word.startswith("-")))
    if not is_task or not words & _TASK_WORDS:
        return False
    return bool(words & _FORMATTING_WORDS) or not words & _MAY_TEST_WORDS
