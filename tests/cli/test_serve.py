"""`serve` as a process, and `--html`."""

import re
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener, url2pathname

import pytest

from support.project import FIXTURES, GOOD, wait_for


@pytest.mark.posix("SIGTERM")
def test_serve_prints_its_address_opens_it_and_stops_cleanly(project, tmp_path, monkeypatch):
    project.run("check", "--", GOOD)
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.part && mv {opened}.part {opened}\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    server = project.start("serve", "--port", "0", "--open")
    try:
        url = server.stdout.readline()
        assert re.fullmatch(r"http://127\.0\.0\.1:[1-9]\d+/\?token=[\w-]{43}\n", url)
        assert b"PASS, valid" in build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(url.strip()).read()
        wait_for(opened.exists)
        argument = opened.read_text().strip()
        assert url.strip().partition("=")[2] not in argument
        launcher = Path(url2pathname(argument.removeprefix("file://")))
        assert url.strip() in launcher.read_text() and stat.S_IMODE(launcher.stat().st_mode) == 0o600
    finally:
        server.send_signal(signal.SIGTERM)
        out, err = server.communicate(timeout=30)
    assert (server.returncode, out, len(err.splitlines())) == (0, "", 1)
    assert not launcher.exists()


def test_a_taken_port_gets_its_remedy(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.run("serve", "--port", taken.getsockname()[1])
    assert (done.code, done.out) == (2, "") and "is taken" in done.err and "--port 0" in done.err


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["scorecard"], "invalidated at"),
        (["scorecard", "--at", "8"], "valid then"),
        (["audit", FIXTURES / "transcripts/claude-code.jsonl"], "Stale claim"),
        (["audit"], "No agent session was found"),
        (["diff", "@8", "@9"], "<code>bad</code>"),
        (["report", "invalidations"], 'class="part plain"'),
    ],
)
def test_html_is_one_page_that_needs_nothing_else(project, command, said):
    project.run("check", "--", GOOD)
    project.write("value.txt", "bad\n")
    project.run("scan")
    done = project.run(*command, "--html")
    assert done.code == 0 and done.out.startswith("<!doctype html>") and said in done.out
    assert not re.search(r'<script|<link|<form|src=|href="[^#]|url\([^#]', done.out)


def test_other_commands_do_not_import_the_web_framework(project):
    project.run("check", "--", GOOD)
    program = (
        "import sys; from runcard.cli.group import cli\n"
        "for words in ['--help'], ['scorecard'], ['report']: cli(words, standalone_mode=False)\n"
        "sys.exit(bool({'flask', 'jinja2', 'werkzeug'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
