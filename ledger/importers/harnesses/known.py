"""The formats in this package, in the order in which they are tried."""

from ...transcripts.files.source import FileFormat
from .atif.reader import ATIF
from .inspect.reader import INSPECT, INSPECT_ARCHIVE
from .message_lists import MESSAGE_LISTS
from .mini_swe_agent import MINI_SWE_AGENT
from .openhands.reader import OPENHANDS
from .otlp.reader import OTLP
from .swe_agent import SWE_AGENT
from .tau2_bench import TAU2_BENCH
from .tau_bench import TAU_BENCH

HARNESS_FORMATS: list[FileFormat] = [
    INSPECT_ARCHIVE,
    MINI_SWE_AGENT,
    SWE_AGENT,
    OPENHANDS,
    ATIF,
    INSPECT,
    OTLP,
    TAU_BENCH,
    TAU2_BENCH,
    MESSAGE_LISTS,  # Last, since several of the others hold one.
]
