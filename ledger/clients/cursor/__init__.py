"""Cursor. It needs an account, so this follows its documentation and public samples, and has not been run."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="", home_in_variable="", usual_home=".cursor")
