"""A made-up client, with payloads, replies and files of its own. It shows that a client is one folder."""

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients.common_settings import CommonSettings
from runcard.ledger.clients.protocol import Client, Hooks, Payload, Transcripts
from runcard.ledger.core.events import SessionDescribed, SessionOpened
from runcard.ledger.transcripts.calls import CallResult, ToolUse
from runcard.ledger.transcripts.conversation import RunBuilder
from runcard.ledger.transcripts.files.folders import candidates
from runcard.ledger.transcripts.files.source import FileFormat


def _use(row, cwd):
    return ToolUse("sh", "shell", {"command": row["sh"]}, cwd, row["sh"])


def _result(row):
    return CallResult("error" if row["code"] else "ok", row["out"], row["code"])


class ToyHooks(Hooks):
    events = {"pre": "before", "post": "after", "bye": "stop"}
    project_variable = None
    runs_writers_together = False
    own_prompts = ()

    def sender(self, fields):
        return None

    def wait_for_transcript(self, payload):
        pass

    def payload(self, client, fields):
        if not isinstance(fields, dict) or "chat" not in fields:
            raise BadInput("The hook's input has no chat.")
        return Payload(
            client=client, stage=self.events[fields["on"]], event=fields["on"], session=fields["chat"], subagent=None,
            cwd=fields["dir"], transcript="", call=fields.get("id", ""), prompt="", continues=None, duration_ms=None,
            fields=fields,
        )  # fmt: skip

    def tool_use(self, payload):
        return _use(payload.fields, payload.cwd)

    def result(self, payload, effect):
        return _result(payload.fields)

    def last_message(self, payload, earlier):
        return payload.fields.get("say", "")

    def deny(self, reason):
        return {"no": reason}

    def send_back(self, reason):
        return {"again": reason}

    def tell_agent_at_start(self, message):
        return {"hint": message}

    def tell_user(self, message):
        return {"warn": message}


class ToySettings(CommonSettings):
    program = "toy"
    trust_step = "Restart the toy."

    def user_file(self, home):
        return home / "toy.json"

    def project_files(self, places):
        return [places.main / "toy.json"]

    def why_off(self, path, places):
        return "the toy is asleep" if (places.home / "asleep").exists() else None


def _read(source):
    run, header = RunBuilder(), source.first
    thread = run.conversation()
    for line, row in source.records(dict):
        thread.position = line
        thread.say(thread.place, "agent", row.get("say", ""))
        if "sh" in row:
            thread.observe(thread.act(row["id"], _use(row, header["dir"])), _result(row))
    yield run.finish(SessionOpened(format="toy", session=header["toy_chat"], cwd=header["dir"]), SessionDescribed())


CLIENT = Client(
    home_variable="TOY_HOME",
    home_in_variable="",
    usual_home=".toy",
    hooks=ToyHooks,
    settings=lambda: ToySettings(ToyHooks.events),
    transcripts=lambda: Transcripts(
        formats=(FileFormat("toy", lambda source: "toy_chat" in source.first, _read),),
        folder="chats",
        find=lambda folder, search: search.among(candidates(folder), lambda source: source.first["dir"]),
        parents=lambda _: (),
    ),
)
