"""Codex."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="CODEX_HOME", home_in_variable="", usual_home=".codex")
