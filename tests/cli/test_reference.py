import re
import shlex
from itertools import takewhile

import click
import pytest

from runcard.cli.group import cli
from support import reference

COMMANDS = {context.command_path: context for context in reference.contexts()}


def invocations(example):
    """The words after each `runcard` of a shell line, up to a pipe, a redirection or the next command."""
    lexer = shlex.shlex(example, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = list(lexer)
    starts = [index + 1 for index, word in enumerate(words) if word == "runcard"]
    return [list(takewhile(lambda word: word.strip("|&;<>"), words[start:])) for start in starts]


def parse(words):
    """Returns the command's path, without running it."""
    command, context, name = cli, None, "runcard"
    while isinstance(command, click.Group):
        context = click.Context(command, context, name)
        rest = click.Command.parse_args(command, context, list(words))
        name, command, words = command.resolve_command(context, rest)
    with command.make_context(name, words, context) as parsed:
        return parsed.command_path


def test_the_page_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run: python tests/support/reference.py"


@pytest.mark.parametrize("path", COMMANDS)
def test_each_commands_help_has_an_example_that_parses(path, project):
    shown = project.run(*path.split()[1:], "--help").out
    examples = reference.EXAMPLE.findall(COMMANDS[path].command.help)
    used = []
    for words in (words for example in examples for words in invocations(example)):
        for word in words:
            if re.fullmatch(r"\w[\w-]*\.\w+", word):  # A file that the example takes for granted.
                project.write(word, "")
        used.append(parse(words))

    assert "Example: " in shown
    assert any(each == path or each.startswith(f"{path} ") for each in used)


def test_checks_help_has_each_option_once_with_the_everyday_ones_first(project):
    shown = project.run("check", "--help").out
    context = COMMANDS["runcard check"]
    options = [each for each in context.command.get_params(context) if isinstance(each, click.Option)]
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", shown, re.M)

    assert sorted(listed) == sorted(max(option.opts, key=len) for option in options)
    assert re.findall(r"^(\w.*):$", shown, re.M)[0] == "Everyday options"


@pytest.mark.parametrize("example", ["status --nope", "nope", "approve", "hooks install nope", "check --timeout x"])
def test_a_wrong_example_would_be_noticed(example):
    with pytest.raises(click.UsageError):
        parse(*invocations(f"runcard {example} | cat"))


def test_each_of_runcards_own_variables_is_on_the_page():
    root = reference.PAGE.parents[1]
    sources = [
        file.read_text() for folder in ("ledger", "projections", "cli") for file in (root / folder).rglob("*.py")
    ]
    used = {name for text in sources for name in re.findall(r'"(RUNCARD_[A-Z_]+)"', text)}

    assert used - reference.PRIVATE_VARIABLES == {name for name in reference.VARIABLES if name.startswith("RUNCARD_")}
