"""GitHub Copilot CLI."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="COPILOT_HOME", home_in_variable="", usual_home=".copilot")
