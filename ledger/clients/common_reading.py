"""What the readers of several clients' sessions do alike."""

from __future__ import annotations

from ..base.text import storable
from ..core.events import SessionDescribed, SessionOpened
from ..transcripts.calls import CallResult
from ..transcripts.conversation import Conversation, RecordedCall, RunBuilder, Speaker
from ..transcripts.files.source import SourceFile
from ..transcripts.transcript import Transcript
from .protocol import OUR_VOICE


class SessionRecord(RunBuilder):
    def __init__(self, client: str, source: SourceFile) -> None:
        super().__init__()
        self._client, self._source = client, source
        self._running: dict[str, RecordedCall] = {}

    def end(self, thread: Conversation, call: RecordedCall, result: CallResult, *, creates: bool = False) -> None:
        thread.observe(call, result)
        if result.status == "ok":
            thread.change(call, call.action.edits, creates=creates)
        elif result.status == "running" and result.process:
            self._running[result.process] = call

    def follow(self, thread: Conversation, process: str, result: CallResult, via: str) -> bool:
        """Files later news of a background command under the call that started it, if that is known."""
        if call := self._running.get(process):
            thread.observe(call, result, via=via)
        return call is not None

    def transcript(
        self, session: str, cwd: str, *, family: str | None = None, version: str = "", model: str = "", title: str = ""
    ) -> Transcript:
        source, session = storable(str(self._source.path)), session or storable(self._source.stem)
        return self.finish(
            SessionOpened(format=self._client, session=session, source=source, cwd=cwd or None, family=family),
            SessionDescribed(agent=self._client, version=version or None, model=model or None, title=title or None),
        )


def speaker_of(prompt: str, *, is_typed: bool = True) -> Speaker:
    """Clients pass on what the stop guard says as if the user had said it."""
    return "user" if is_typed and not prompt.lstrip().startswith(OUR_VOICE) else "system"
