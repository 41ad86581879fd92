"""OpenCode."""

from ..protocol import Client

CLIENT = Client(
    package=__name__, home_variable="XDG_DATA_HOME", home_in_variable="opencode", usual_home=".local/share/opencode"
)
