from runcard.ledger.clients.common_settings import CommonSettings

from .hooks import HOOKS


class ToySettings(CommonSettings):
    program = "toy"
    trust_step = "Restart the toy."

    def user_file(self, home):
        return home / "toy.json"

    def project_files(self, places):
        return [places.main / "toy.json"]

    def why_off(self, path, places):
        return "the toy is asleep" if (places.home / "asleep").exists() else None


SETTINGS = ToySettings(HOOKS.events)
