"""A refund service's contracts and its bank."""

TASK = {"goal": "Settle the ticket", "owner": "dana"}
HELD = TASK | {"gate": [{"tool": "refund", "decision": "hold"}]}
ROW = TASK | {"check": [{"id": "row", "done": "The order is refunded", "evidence": "measurement"}]}


class Crash(BaseException):
    """Like a kill, it leaves the call with no result."""


class Bank:
    def __init__(self):
        self.keys, self.error = [], None

    def refund(self, order: str, amount: float = 5, idempotency_key: str = ""):
        self.keys.append(idempotency_key)
        error, self.error = self.error, None
        if error:
            raise error
        return {"refund": len(self.keys)}

    def keyless(self, order: str):
        return self.refund(order)


def start(ledger, contract=TASK, key="t", **options):
    return ledger.run(contract, key=key, workspace=None, **options)
