"""Claude Code."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="CLAUDE_CONFIG_DIR", home_in_variable="", usual_home=".claude")
