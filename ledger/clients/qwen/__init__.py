"""Qwen Code."""

from ..protocol import Client

CLIENT = Client(package=__name__, home_variable="QWEN_HOME", home_in_variable="", usual_home=".qwen")
