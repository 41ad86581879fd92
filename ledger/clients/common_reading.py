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
from ..transcripts.values import dig, text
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

    def _tie_by_prompt(self) -> None:
        """A subagent that no id ties to a call was started by the call that gave it its prompt.

        Without a call or a clock, its steps would have to go after everything else.
        """
        threads = list(self.conversations.values())
        tied = {thread.started.call for thread in threads if thread.started}
        untied = [thread for thread in threads if thread.subagent and not thread.started]
        if not untied:
            return
        free = []
        for thread in threads:
            free += [call for call in thread.calls.values() if call.action.effect == "delegate" and call.id not in tied]
        for thread in untied:
            if call := _starting_call(thread, free):
                self.tie(text(thread.subagent), call.id, text(dig(call.action.arguments, "subagent_type")))

    def transcript(
        self, session: str, cwd: str, *, family: str | None = None, version: str = "", model: str = "", title: str = ""
    ) -> Transcript:
        self._tie_by_prompt()
        source = storable(str(self._source.path))
        session = session or storable(self._source.stem)
        return self.finish(
            SessionOpened(format=self._client, session=session, source=source, cwd=cwd or None, family=family),
            SessionDescribed(agent=self._client, version=version or None, model=model or None, title=title or None),
        )


def _starting_call(thread: Conversation, calls: list[RecordedCall]) -> RecordedCall | None:
    """Where it is in doubt, a subagent without a clock goes late, so that no edit is put before a test that it"
    " followed."""
    prompt = thread.first_prompt.strip()
    of_others = [call for call in calls if call.action.subagent != thread.subagent]
    fitting = [call for call in of_others if text(dig(call.action.arguments, "prompt")).strip() == prompt]
    if not prompt or not fitting:
        return None
    if thread.has_clock:
        return fitting[0] if len(fitting) == 1 else None
    if any(dig(call.action.arguments, "run_in_background") for call in fitting):
        return None
    return fitting[-1]


def speaker_of(prompt: str, *, is_typed: bool = True) -> Speaker:
    """Clients pass on what the stop guard says as if the user had said it."""
    if is_typed and not prompt.lstrip().startswith(OUR_VOICE):
        return "user"
    return "system"
