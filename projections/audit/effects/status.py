"""Clues to the exit status of a command that was not the last in its call."""

import re

from runcard.ledger.shell.options import names
from runcard.ledger.shell.syntax import LAST_STATUS, UNKNOWN, Pipeline, Simple, Stage, literal
from runcard.ledger.shell.wrappers import program_of

from .scene import Scene

# These programs print an error whenever they fail.
_DEPENDABLE = names(
    "cd pushd popd echo printf export set unset source . true : pwd sleep date cat head tail tee sort uniq wc cut tr "
    "nl ls sed awk mkdir touch rm mv cp ln chmod find clear"
)
_DEPENDABLE_GIT = names("add stash status log show diff restore checkout switch reset branch rev-parse mv rm")


def words_of(stage: Stage) -> list[str]:
    return [literal(word) for word in stage.words] if isinstance(stage, Simple) else [UNKNOWN]


def is_dependable(argv: list[str], scene: Scene) -> bool:
    """Whether the command would have printed an error if it had failed, and the output has none."""
    program = program_of(argv[0]) if argv else "true"
    if program == "git" and len(argv) > 1 and argv[1] in _DEPENDABLE_GIT:
        may_fail_silently = "--exit-code" in argv or "--check" in argv or (argv[1] == "diff" and "--quiet" in argv)
        complained = scene.complaints("fatal") or "error: pathspec" in scene.output or "CONFLICT" in scene.output
        return not (may_fail_silently or complained)
    reports_failure = program in _DEPENDABLE or argv[:2] == ["conda", "activate"]
    return reports_failure and not scene.complaints(program)


def chain_statuses(pipelines: list[Pipeline], status: int | None, scene: Scene, *, pipefail: bool) -> list[int | None]:
    """What the status of a whole chain says about its parts."""
    statuses: list[int | None] = [None] * len(pipelines)
    if status is None:
        return statuses
    if status != 0:
        statuses[_blamed(pipelines, scene, pipefail)] = status
        return statuses
    # Everything after the last `||` succeeded.
    for index in reversed(range(len(pipelines))):
        if pipelines[index].joined_by == "||":
            break
        statuses[index] = 0
    last = pipelines[-1]
    ends_in_failing_fallback = last.joined_by == "||" and words_of(last.stages[-1])[:2] in (["exit", "1"], ["false"])
    if ends_in_failing_fallback:  # `cmd || exit 1` exits 0 only if `cmd` did.
        statuses[-2] = 0
    return statuses


def _blamed(pipelines: list[Pipeline], scene: Scene, pipefail: bool) -> int:
    """The last part of a failed chain that can have failed. If it ran, the status is its own."""
    for index in reversed(range(len(pipelines))):
        pipeline = pipelines[index]
        stages = pipeline.stages if pipefail else pipeline.stages[-1:]
        if pipeline.joined_by == "||" or not all(is_dependable(words_of(stage), scene) for stage in stages):
            return index
    return len(pipelines) - 1


def announced(pipeline: Pipeline, scene: Scene) -> bool:
    """Whether the pipeline is an `echo` whose words are a line of the output, which shows that it ran."""
    stage = pipeline.stages[0]
    if len(pipeline.stages) > 1 or stage.redirects:
        return False
    words = words_of(stage)
    if words[:1] != ["echo"]:
        return False
    line = " ".join(words[1:]).strip()
    return any(map(str.isalnum, line)) and f"\n{line}\n" in f"\n{scene.output}\n"


def echoed_status(arguments: list[str], output: str) -> tuple[int, bool] | None:
    """The status that `echo "exit=$?"` printed, and whether it came from PIPESTATUS."""
    if LAST_STATUS not in "".join(arguments):
        return None
    text = " ".join(word for word in arguments if word not in ("-e", "-n"))
    before, _, after = text.replace("\\n", "").strip().partition(LAST_STATUS)
    if UNKNOWN in text or LAST_STATUS in after.lstrip(LAST_STATUS):
        return None
    pattern = rf"^{re.escape(before)}(\d{{1,3}}){re.escape(after.lstrip(LAST_STATUS))}\r?$"
    found = set(re.findall(pattern, output, re.MULTILINE))
    if len(found) != 1:
        return None
    from_pipestatus = after.startswith(LAST_STATUS)  # PIPESTATUS is expanded to a doubled mark.
    return int(found.pop()), from_pipestatus
