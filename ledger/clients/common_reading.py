"""What the readers of several clients' sessions do alike."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..base.errors import BadInput
from ..base.text import storable
from ..core.events import SessionDescribed, SessionOpened
from ..transcripts.calls import CallResult
from ..transcripts.conversation import Conversation, RecordedCall, RunBuilder, Speaker
from ..transcripts.files.folders import file_inside
from ..transcripts.files.source import SourceFile
from ..transcripts.transcript import Transcript
from ..transcripts.values import text
from .protocol import OUR_VOICE


class SessionRecord(RunBuilder):
    def __init__(self, client: str, source: SourceFile) -> None:
        super().__init__()
        self._client = client
        self._source = source
        self._running: dict[str, RecordedCall] = {}

    def end(self, thread: Conversation, call: RecordedCall, result: CallResult, *, creates: bool = False) -> None:
        thread.observe(call, result)
        if result.status == "ok":
            thread.change(call, call.action.edits, creates=creates)
        elif result.status == "running" and result.process:
            self._running[result.process] = call

    def follow(self, thread: Conversation, process: str, result: CallResult, via: str) -> bool:
        """Record later news of a background command under the call that started it. False if that is not known."""
        if call := self._running.get(process):
            thread.observe(call, result, via=via)
        return call is not None

    @contextmanager
    def reading(self, subagent: str) -> Iterator[None]:
        """A subagent's file that cannot be read leaves a gap, and the rest of its session is kept."""
        try:
            yield
        except BadInput as error:
            self.conversation(subagent).unreadable(error)

    def tie_by_meta_file(self, source: SourceFile, subagent: str) -> None:
        if path := file_inside(source.path.parent, f"{source.stem}.meta.json"):
            with suppress(BadInput):
                meta = SourceFile(path).first
                if call := text(meta.get("toolUseId")):
                    self.tie(subagent, call, text(meta.get("agentType")))

    def transcript(
        self, session: str, cwd: str, *, family: str | None = None, version: str = "", model: str = "", title: str = ""
    ) -> Transcript:
        source = storable(str(self._source.path))
        session = session or storable(self._source.stem)
        return self.finish(
            SessionOpened(format=self._client, session=session, source=source, cwd=cwd or None, family=family),
            SessionDescribed(agent=self._client, version=version or None, model=model or None, title=title or None),
        )


def speaker_of(prompt: str, *, is_typed: bool = True) -> Speaker:
    """Clients pass on what the stop guard says as if the user had said it."""
    if is_typed and not prompt.lstrip().startswith(OUR_VOICE):
        return "user"
    return "system"
