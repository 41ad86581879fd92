"""Gemini CLI."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="GEMINI_CLI_HOME", home_in_variable=".gemini", usual_home=".gemini")
