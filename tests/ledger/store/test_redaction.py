import json

import pytest

from runcard.ledger.base.errors import BadInput
from runcard.ledger.core.matching import REDACTED
from runcard.ledger.store.redaction import Redactor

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
    ("DB_PASSWORD={}", "a1&b(c9)d"),
    ("GITSYNC_SOURCE_TOKEN={}", "SUPERSECRET"),
    ("ENV DB_PASSWORD {}", "OPEN_SESAME"),
    ("login --password={}", "LETMEIN"),
    ("DB_PASS='{}'", "$Up3r$ecret"),
    ("MYSQL_PWD={} mysql", "letmein"),
    ("SECRET_KEY_BASE={}", "0a1b2c3d4e"),
    ("db:\n  password: {}\n", "correcthorse"),
    ("password   = {}", "tr0ub4dor.x"),
    ('password = "{}"', "correct horse battery"),
    ('password: str = "{}"', "letmein"),
    ('os.environ["API_KEY"] = "{}"', "abcdefghij"),
    ('os.Setenv("API_TOKEN", "{}")', "abcdefghij"),
    (r'echo "{{\"password\": \"{}\"}}"', "letmein"),
    ("- name: DB_PASSWORD\n  value: {}", "hunter22"),
    ('<add key="ApiKey" value="{}"/>', "abcdefghij"),
    ("<password>{}</password>", "letmein"),
    ("Server=db;Uid=sa;Pwd={};Encrypt=yes", "letmein"),
    ("Cookie: theme=dark-blue; session={}", "abc123def456"),
    ("X-Api-Key: {}", "9f8e7d6c5b4a"),
    ("Authorization: {}", "9f8e7d6c5b4a9f8e7d6c"),
    ("https://{}@git.example.com/r.git", "9f8e7d6c5b4a9f8e7d6c5b4a"),
    ("postgres://u:{}@db/x", "a/b9c"),
    ("https://example.com/f?sv=1&sig={}", "9f8e7d6c5b4a%2B9f8e7d6c"),
    ("machine h login u password {}", "letmein"),
    ("ENV API_TOKEN {}", "abcdefghij"),
    ("aws configure set aws_secret_access_key {}", "wJalr/K7MDENG"),
    ("CREATE USER a WITH PASSWORD '{}';", "letmein"),
    ("CREATE USER a IDENTIFIED BY '{}';", "letmein"),
    ("curl -X POST \\\n  -sSu admin:{} example.com", "letmein"),
    ("mysql -p'{}' shop", "open sesame"),
    ("login --password '{}'", "open sesame"),
    ("openssl rsa -passin pass:{}", "letmein"),
    ("//registry.example.com/:_authToken={}", "9f8e7d6c-5b4a"),
    ("psql 'host=db password={} user=a'", "letmein"),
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
    "token = base64.b64decode(token)",
    "connect(PASSWORD=get_password(user), API_KEY=os.environ['KEY'])",
    "  password: string\n  password: SecretStr\n  password: hashedPassword\n  password = form.password\n",
    'password: "Password must be longer", if password == "" or token == "identifier":',
    'API_KEY_NAME = "OPENAI_API_KEY"; TOKEN = "GITHUB_TOKEN"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "PASSWORD_FILE=/run/secrets/db PWD=/home/dana FAIL_TO_PASS=test_refund",
    "--token TOKEN    the token\n--password     source password",
    "usage: --password=PASSWORD --api-key KEY_TO_USE; connect(API_KEY=API_KEY)",
    "Reset the password: click the link. The secret: nobody knows.",
    'fields = ["password", "username"]',
    "git clone ssh://git@example.com:22/shop@v2",
]


@pytest.mark.parametrize(("shape", "secret"), SECRETS)
def test_a_known_shape_is_taken_out(shape, secret):
    text, redactor = shape.format(secret), Redactor()
    clean = redactor.text(text)
    assert secret not in clean and REDACTED in clean
    assert redactor.suspects(json.dumps(text).encode())
    assert redactor.text(clean) == clean


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert Redactor().text(text) == text


def test_a_secret_is_known_by_its_name_or_flag():
    clean = Redactor().value({"login": {"password": "open sesame", "user": "dana"}, "argv": ["x", "--token", "abcd"]})
    assert clean == {"login": {"password": REDACTED, "user": "dana"}, "argv": ["x", "--token", REDACTED]}


def test_a_pattern_that_runs_out_of_time_takes_the_whole_text(monkeypatch):
    monkeypatch.setattr("runcard.ledger.store.redaction.TIME_LIMIT_S", 0.05)
    redactor = Redactor([r"id=((?:a|aa)+)$"])
    assert redactor.text("the id=aaa") == f"the id={REDACTED}"
    assert redactor.text("the id=" + "a" * 80 + "!") == REDACTED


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


@pytest.mark.parametrize("before", ["PASSWORD=", "password: 1", "token = '"])
def test_a_long_secret_goes_whole(before):
    assert "z9" not in Redactor().text(before + "z9" * 2000 + "'")


def test_a_word_made_of_names_is_not_read_once_for_each():
    redacted = Redactor().text("password=" * 30_000 + "hunter password='correct-horse'")
    assert len(redacted) < 1000 and "hunter" not in redacted and "horse" not in redacted


def test_data_that_is_nested_too_deeply_is_refused():
    nested = ["token"]
    for _ in range(5000):
        nested = [nested]
    with pytest.raises(BadInput, match="nested too deeply"):
        Redactor().value(nested)
