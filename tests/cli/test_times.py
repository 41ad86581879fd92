"""Options that take a time."""

import click
import pytest

from runcard.cli.group import cli


def time_options():
    context = click.Context(cli)
    found = []
    for name in cli.list_commands(context):
        for option in cli.get_command(context, name).params:
            if option.metavar in ("TIME", "SEQ|TIME", "DATE"):
                found.append((name, option.opts[0]))
    return found


def test_the_options_that_take_a_time_are_found():
    assert {("log", "--since"), ("status", "--at"), ("erase", "--older-than")} <= set(time_options())


@pytest.mark.parametrize(("command", "flag"), time_options())
def test_an_empty_time_is_refused(project, command, flag):
    done = project.run(command, flag, "")

    assert done.code == 2
    assert f"{flag} is empty" in done.err
