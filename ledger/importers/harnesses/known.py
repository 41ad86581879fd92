"""The formats in this package, in the order in which they are tried."""

from ...transcripts.files.source import FileFormat
from . import message_lists, mini_swe_agent, swe_agent, tau2_bench, tau_bench
from .atif import reader as atif
from .inspect import reader as inspect
from .openhands import reader as openhands
from .otlp import reader as otlp

HARNESS_FORMATS = [
    FileFormat(inspect.NAME, inspect.recognises_archive, inspect.read_archive),
    FileFormat(mini_swe_agent.NAME, mini_swe_agent.recognises, mini_swe_agent.read),
    FileFormat(swe_agent.NAME, swe_agent.recognises, swe_agent.read),
    FileFormat(openhands.NAME, openhands.recognises, openhands.read, openhands.side_files),
    FileFormat(atif.NAME, atif.recognises, atif.read, atif.side_files),
    FileFormat(inspect.NAME, inspect.recognises, inspect.read),
    FileFormat(otlp.NAME, otlp.recognises, otlp.read),
    FileFormat(tau_bench.NAME, tau_bench.recognises, tau_bench.read),
    FileFormat(tau2_bench.NAME, tau2_bench.recognises, tau2_bench.read),
    # Last, since several of the others hold one.
    FileFormat("openai or anthropic messages", message_lists.recognises, message_lists.read),
]
