"""A made-up client, with payloads, replies and files of its own. It shows that a client is one folder."""

from runcard.ledger.clients.protocol import Client

CLIENT = Client(package=__name__, home_variable="TOY_HOME", home_in_variable="", usual_home=".toy")
