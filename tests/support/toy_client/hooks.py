from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients.protocol import Hooks, Payload
from runcard.ledger.transcripts.calls import CallResult, ToolUse


def use_of(row, cwd):
    return ToolUse("sh", "shell", {"command": row["sh"]}, cwd, row["sh"])


def result_of(row):
    return CallResult("error" if row["code"] else "ok", row["out"], row["code"])


class ToyHooks(Hooks):
    events = {"pre": "before", "post": "after", "bye": "stop"}
    project_variable = None
    runs_writers_together = False
    own_prompts = ()

    def sender(self, fields):
        return None

    def takes_unseen_input(self, payload):
        return False

    def wait_for_transcript(self, payload):
        pass

    def payload(self, client, fields):
        if not isinstance(fields, dict) or "chat" not in fields:
            raise BadInput("The hook's input has no chat.")
        return Payload(
            client=client,
            stage=self.events[fields["on"]],
            event=fields["on"],
            session=fields["chat"],
            subagent=None,
            cwd=fields["dir"],
            transcript="",
            call=fields.get("id", ""),
            prompt="",
            continues=None,
            duration_ms=None,
            fields=fields,
        )

    def tool_use(self, payload):
        return use_of(payload.fields, payload.cwd)

    def result(self, payload, effect):
        return result_of(payload.fields)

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


HOOKS = ToyHooks()
