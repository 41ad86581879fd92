"""What the stages, pipelines and chains of a script are for: doing work, asking a question, or only printing."""

from . import syntax as sh
from .options import Options, names
from .syntax import LAST_STATUS, Chain, Pipeline, Script, Stage, Word, literal
from .wrappers import program_of

# These fail as a way of answering.
PREDICATES = names("grep egrep fgrep rg test [ diff cmp which command type pgrep hash read")
# These pass on text that another command printed.
FILTERS = names("tee cat less more sort uniq tr cut ts nl fold col tail head sed awk wc column grep egrep fgrep rg")
# Whether these succeed says nothing about the work.
HOUSEKEEPING = names(
    ": true echo printf date sleep yes pwd ls rm rmdir mkdir kill pkill killall wait trap set unset export local shift "
    "exit return break continue exec popd deactivate"
)
# These prepare the shell for the work.
SET_UP = names("cd pushd source .")


def argv_of(stage: Stage) -> list[str]:
    """Empty unless the stage is a simple command."""
    if not isinstance(stage, sh.Simple):
        return []
    return [literal(word) for word in stage.words]


def first_argv_of(chain: Chain) -> list[str]:
    return argv_of(chain.pipelines[0].stages[0])


def program_in(stage: Stage) -> str:
    """Empty unless the stage is a simple command."""
    if not isinstance(stage, sh.Simple) or not stage.words:
        return ""
    return program_of(literal(stage.words[0]))


def pipelines_of(script: Script) -> list[Pipeline]:
    pipelines = []
    for chain in script:
        pipelines += chain.pipelines
    return pipelines


def words_and_values(stage: sh.Simple) -> list[Word]:
    """Its words, and then the values that it assigns."""
    return stage.words + [value for _, value in stage.assignments]


def substitutions_in(words: list[Word]) -> list[sh.Substitution]:
    found = []
    for word in words:
        for part in word:
            if isinstance(part, sh.Substitution):
                found.append(part)
    return found


def is_predicate(argv: list[str]) -> bool:
    if not argv:
        return False
    program = program_of(argv[0])
    if program == "command":  # Without `-v`, it runs another program.
        return argv[1:2] in (["-v"], ["-V"])
    return program in PREDICATES


def ends_in_predicate(pipeline: Pipeline) -> bool:
    return is_predicate(argv_of(pipeline.stages[-1]))


def judges_text(stage: Stage) -> bool:
    """`cmd | grep -q usage` is about what `cmd` prints, whatever it exits with."""
    program = program_in(stage)
    if program in ("grep", "egrep", "fgrep", "rg"):
        return Options(argv_of(stage)[1:], "-e -f").has("-q --quiet --silent")
    return program in ("diff", "cmp")


def is_filter(stage: Stage) -> bool:
    return program_in(stage) in FILTERS and not judges_text(stage)


def fails_on_purpose(pipeline: Pipeline) -> bool:
    """As `false`, `exit 1` and `{ echo no; exit 1; }` do."""
    stage = pipeline.stages[-1]
    if isinstance(stage, sh.Group):
        body = _without_idle_exit(stage.body)
        return bool(body) and fails_on_purpose(body[-1].pipelines[0])
    argv = argv_of(stage)
    if _is_exit(argv):
        return argv[1:] != ["0"]
    return argv == ["false"]


def _is_exit(argv: list[str]) -> bool:
    return argv[:1] in (["exit"], ["return"])


def _without_idle_exit(body: Script) -> Script:
    """After another command, `exit` and `exit $?` only hand on the status of that one."""
    if len(body) < 2:
        return body
    argv = first_argv_of(body[-1])
    if _is_exit(argv) and argv[1:] in ([], [LAST_STATUS]):
        return body[:-1]
    return body


def can_fail_itself(group: sh.Group) -> bool:
    """Apart from its commands: a subshell may end with `exit 1`, and a file that it opens may be missing."""
    if group.subshell and any(map(fails_on_purpose, pipelines_of(group.body))):
        return True
    files = [literal(redirect.target) for redirect in group.redirects if redirect.mode != "text"]
    return not all(file.startswith("/dev/") for file in files)


def only_prints(pipelines: list[Pipeline]) -> bool:
    """Whether these do no work and cannot fail on purpose. Housekeeping counts as printing."""
    return all(map(_is_idle_pipeline, pipelines))


def _is_idle_pipeline(pipeline: Pipeline) -> bool:
    return not fails_on_purpose(pipeline) and all(map(_is_idle, pipeline.stages))


def branches_only_print(choice: sh.Choice) -> bool:
    return all(only_prints(pipelines_of(branch)) for branch in choice.branches)


def _is_idle(stage: Stage) -> bool:
    if isinstance(stage, sh.Group):
        return only_prints(pipelines_of(_without_idle_exit(stage.body)))
    if isinstance(stage, sh.Choice):
        only_tests = all(program_in(pipeline.stages[-1]) == "test" for pipeline in pipelines_of(stage.condition))
        return only_tests and branches_only_print(stage)
    if isinstance(stage, sh.Simple) and not stage.words:
        return not substitutions_in(words_and_values(stage))  # `x=1` is idle, but `x=$(make)` is not.
    return program_in(stage) in HOUSEKEEPING or is_filter(stage)


def is_main_work(chain: Chain) -> bool:
    """Whether it does more than set up or print, and has no `||` to make it optional."""
    if all(map(_is_set_up, chain.pipelines)) or only_prints(chain.pipelines):
        return False
    return all(pipeline.joined_by != "||" for pipeline in chain.pipelines)


def _is_set_up(pipeline: Pipeline) -> bool:
    stage = pipeline.stages[0]
    return program_in(stage) in SET_UP or not argv_of(stage)


def ends_in_true(chain: Chain) -> bool:
    """As `cmd || true` does."""
    return len(chain.pipelines) > 1 and argv_of(chain.pipelines[-1].stages[0]) in (["true"], [":"])


def uses_last_status(chain: Chain) -> bool:
    """Whether it keeps or tests `$?`, and does not just print it."""
    stage = chain.pipelines[0].stages[0]
    if isinstance(stage, sh.Choice):
        return bool(stage.condition) and uses_last_status(stage.condition[0])
    if not isinstance(stage, sh.Simple) or program_in(stage) in ("echo", "printf"):
        return False
    return any(LAST_STATUS in literal(word) for word in words_and_values(stage))
