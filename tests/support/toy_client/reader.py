from runcard.ledger.clients.protocol import Transcripts
from runcard.ledger.core.events import SessionDescribed, SessionOpened
from runcard.ledger.transcripts.conversation import RunBuilder
from runcard.ledger.transcripts.files.folders import candidates
from runcard.ledger.transcripts.files.source import FileFormat

from .hooks import result_of, use_of


def _read(source):
    run, header = RunBuilder(), source.first
    thread = run.conversation()
    for line, row in source.records(dict):
        thread.position = line
        thread.say(thread.place, "agent", row.get("say", ""))
        if "sh" in row:
            thread.observe(thread.act(row["id"], use_of(row, header["dir"])), result_of(row))
    yield run.finish(SessionOpened(format="toy", session=header["toy_chat"], cwd=header["dir"]), SessionDescribed())


TRANSCRIPTS = Transcripts(
    formats=(FileFormat("toy", lambda source: "toy_chat" in source.first, _read),),
    folder="chats",
    find=lambda folder, search: search.among(candidates(folder), lambda source: source.first["dir"]),
    parents=lambda _: (),
)
