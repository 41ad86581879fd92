import json

import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.store.redaction import MARK, Redactor

# Put together here, so that no scanner takes this file for a leak.
KEY = "AKIA" + "J7Q2M4X9B3L5T8W1"
TOKEN = "ghp_" + "a1B2" * 9
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----"
SECRETS = [
    ("id {} here", KEY),
    ("git clone https://{}@example.com/x", TOKEN),
    ("key={}", "sk-" + "ant-api03-" + "x7Y" * 12),
    ("postgres://shop:{}@db.example.com/shop", "hunter2"),
    ("https://shop:{}@example.com", "p@ss1"),
    ("curl -H 'Authorization: Bearer {}' example.com", "abcdefghijklmnop"),
    ("curl -u admin:{} example.com", "letmein"),
    ("mysql -uroot -p{} shop", "letmein"),
    ("docker login -u dana -p {} example.com", "letmein"),
    ("export DB_PASSWORD={}", "correcthorse"),
    ("AWS_SECRET_ACCESS_KEY={}", "wJalr/K7MDENG/bPxRfiCY"),
    ('{{"api_key": "{}"}}', "plainlettersonly"),
    ("password = '{}'", "tr0ub4dor&3"),
    ("password: {}", "s3cretvalue"),
    ("mysql --password {} shop", "letmein"),
    ("https://example.com/cb?access_token={}&next=1", "abcdefgh"),
    ("Cookie {}", "eyJhbGciOiJIUzI1" + ".eyJzdWIiOiIxMjM0." + "c2lnbmF0dXJlcw"),
    (PEM, "MIIEowIBAAKCAQEA7bq98s1Lk\nQ2hhbmdlIG1lIHBsZWFzZQ=="),
]
HARMLESS = [
    "def login(password): return check(token=token)",
    "token = lexer.next_token()",
    "max_tokens=4096 and input_tokens: 1234567",
    "PASSWORD=$DB_PASSWORD",
    "https://example.com:8080/path@v2",
    "the task-management-dashboard-for-everyone",
    "a bearer of responsibility",
    "primary_key = 'customer_id'",
    "password: Optional[str] = None",
    "mysql -p shop && docker run -p 8080:80 shop",
    "3 passed in 0.02s",
]


@pytest.mark.parametrize(("shape", "secret"), SECRETS)
def test_a_known_shape_is_taken_out(shape, secret):
    text, redactor = shape.format(secret), Redactor()
    clean = redactor.text(text)
    assert secret not in clean and MARK in clean
    assert redactor.suspects(json.dumps(text).encode())
    assert redactor.text(clean) == clean


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


def test_a_secret_is_known_by_its_name_or_flag():
    clean = Redactor().value({"login": {"password": "open sesame", "user": "dana"}, "argv": ["x", "--token", "abcd"]})
    assert clean == {"login": {"password": MARK, "user": "dana"}, "argv": ["x", "--token", MARK]}


def test_no_secret_reaches_the_file_by_any_road(project):
    project.write("runcard.toml", "redact = ['ACME-[0-9]{6}']\n")
    project.write("settings.env", f"KEY={KEY}\nlicence ACME-123456\n")
    project.write("wide.txt", f"KEY={KEY}".encode("utf-16"))
    project.run("check", "--", "sh", "-c", f"cat settings.env; : {TOKEN}")
    project.run("exec", "--", "echo", "https://dana:hunter2@example.com")
    project.run("check", "--", "echo", "curl", "-u", "dana:hunter2")
    project.run("gate", "login", json.dumps({"password": "open sesame"}))
    project.run("annotate", f"the key is {KEY}")
    project.run("runs")
    stored = project.stored_bytes()
    for secret in (KEY, TOKEN, "hunter2", "open sesame", "ACME-123456"):
        assert secret.encode() not in stored and secret.encode("utf-16-le") not in stored
    assert project.run("verify").code == 0


def test_a_file_is_identified_by_its_real_bytes(project, ledger):
    project.write("settings.env", f"KEY={KEY}\n")
    assert ledger.check(command="true")
    project.write("settings.env", f"KEY={KEY[:-1]}Z\n")
    assert ledger.passed().paths == ("settings.env",)


def test_a_redacted_command_is_never_run(project):
    assert project.run("check", "--", "test", TOKEN, "=", TOKEN).code == 0
    again = project.run("check")
    assert again.code == 3
    assert "held a secret" in again.out


def test_a_contracts_command_runs_as_written_though_it_is_stored_redacted(project):
    project.write("runcard.toml", "[[check]]\nid = 'db'\nrun = 'echo postgres://a:hunter2@db | grep -c hunter.'\n")
    assert [project.run(name).code for name in ("check", "check", "passed")] == [0, 0, 0]
    assert len(project.run("log", "--kind", "contract", "--json").json) == 0


def test_a_word_made_of_names_is_not_read_once_for_each():
    redacted = Redactor().text("password=" * 30_000 + "hunter password='correct-horse'")
    assert len(redacted) < 1000 and "hunter" not in redacted and "horse" not in redacted


def test_data_that_is_nested_too_deeply_is_refused():
    nested = ["token"]
    for _ in range(5000):
        nested = [nested]
    with pytest.raises(BadInput, match="nested too deeply"):
        Redactor().value(nested)
