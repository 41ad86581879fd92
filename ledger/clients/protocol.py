"""All that runcard needs to know of a client. Nothing has a default, so a forgotten part is a type error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from msgspec import Struct

if TYPE_CHECKING:
    from pathlib import Path

    from ..core.events import Effect
    from ..transcripts.calls import CallResult, ToolUse
    from ..transcripts.files.folders import TranscriptSearch
    from ..transcripts.files.source import FileFormat, SourceFile

HookStage = Literal["start", "prompt", "before", "after", "said", "stop", "end", "other"]
HookReply = dict[str, Any]
OUR_VOICE = "runcard: "  # The prefix of everything that runcard says to an agent.


class Payload(Struct, kw_only=True):
    """What a hook was sent, in common terms. Text that the client did not send is empty."""

    client: str
    stage: HookStage
    event: str  # The client's own name for the stage.
    session: str
    subagent: str | None
    cwd: str
    transcript: str
    call: str
    prompt: str
    continues: Literal["resumed", "compacted"] | None  # At the start, if the session is not new.
    duration_ms: int | None
    waits_for: tuple[str, ...] = ()  # At a stop, the background commands whose end will wake the agent.
    is_foreign: bool = False  # Some client that runcard does not know sent it.
    fields: dict[str, Any]  # As it was sent, for the client's own code to read.


class Hooks(Protocol):
    """Reads payloads and writes replies. It is loaded around every tool call, so it must import little."""

    events: Mapping[str, HookStage]  # Those that `hooks install` asks for.
    project_variable: str | None  # The environment variable that names the session's folder.
    runs_writers_together: bool  # One agent's commands and edits can run at the same time.
    own_prompts: tuple[str, ...]  # Prefixes of prompts that the client wrote, not the user.

    def sender(self, fields: object) -> str | None:
        """The other client that sent this, if one has run a hook from this client's settings."""

    def payload(self, client: str, fields: object) -> Payload:
        """Raises BadInput if the payload is not understood."""

    def tool_use(self, payload: Payload) -> ToolUse: ...
    def result(self, payload: Payload, effect: Effect) -> CallResult | None:
        """None if the payload has no result in a form that this client is known to send."""

    def takes_unseen_input(self, payload: Payload) -> bool:
        """Whether the agent will be able to type into this command without a hook being run."""

    def wait_for_transcript(self, payload: Payload) -> None:
        """At a stop, returns once the transcript holds the whole turn."""

    def last_message(self, payload: Payload, earlier: Iterable[str]) -> str:
        """What the agent said as it stopped. `earlier` is what it is known to have said before."""

    def deny(self, reason: str) -> HookReply: ...
    def send_back(self, reason: str) -> HookReply: ...
    def tell_agent_at_start(self, message: str) -> HookReply: ...
    def tell_user(self, message: str) -> HookReply: ...


class Places(Struct, frozen=True, kw_only=True):
    """The folders in which a client may look for its settings. Outside git, the last three are the same."""

    home: Path  # The client's folder for this user.
    start: Path  # Where the client is started.
    top: Path  # The top of that worktree.
    main: Path  # The top of the repository's main checkout.


class HookSettings(Protocol):
    """Where the client is told to run our hooks."""

    program: str  # The client's command.
    trust_step: str  # What the user must do before the client runs hooks that are new.

    def user_file(self, home: Path) -> Path: ...
    def project_files(self, places: Places) -> list[Path]:
        """The project's files that the client reads hooks from. The first is the best place for ours."""

    def needed_folder(self, places: Places) -> Path | None:
        """A folder without which the client reads none of those files."""

    def edited(self, text: str | None, path: Path, client: str, command: str | None) -> str | None:
        """The file with our hooks set to `command`, or without them. None means that there should be no file."""

    def installed_commands(self, path: Path, client: str) -> dict[str, str]:
        """Our command for each event that always runs it."""

    def why_off(self, path: Path, places: Places) -> str | None:
        """The setting that switches off the hooks in `path`, as the client merges its settings."""

    def is_trusted(self, path: Path, places: Places) -> bool:
        """Whether the trust that the client wants is on record. A flag may stand in for it."""


class Transcripts(Struct, frozen=True, kw_only=True):
    formats: tuple[FileFormat, ...]
    folder: str  # Within the client's home.
    find: Callable[[Path, TranscriptSearch], Iterable[Path]]
    parents: Callable[[SourceFile], Iterable[Path]]  # The files that a fork copied from, the oldest first.
    # Given the client's home, other folders that are like it.
    elsewhere: Callable[[Path, TranscriptSearch], Iterable[Path]] | None = None


class Client(Struct, frozen=True, kw_only=True):
    """Each part is a module of `package` that is imported when asked for, so that a hook loads no transcript reader."""

    package: str
    home_variable: str  # The environment variable that moves the client's home.
    home_in_variable: str  # The home's path within the folder that the variable names.
    usual_home: str  # The home's path within the user's home folder, if the variable is not set.

    def hooks(self) -> Hooks:
        return cast(Hooks, import_module(".hooks", self.package).HOOKS)

    def settings(self) -> HookSettings:
        return cast(HookSettings, import_module(".settings", self.package).SETTINGS)

    def transcripts(self) -> Transcripts:
        return cast(Transcripts, import_module(".reader", self.package).TRANSCRIPTS)

    def home(self, environ: Mapping[str, str]) -> Path | None:
        from pathlib import Path

        user = environ.get("HOME") or environ.get("USERPROFILE")
        if given := environ.get(self.home_variable):
            is_from_home = given == "~" or given.startswith("~/")
            if user and is_from_home:
                given = user + given.removeprefix("~")
            return Path(given, self.home_in_variable)
        if user:
            return Path(user, self.usual_home)
        return None
