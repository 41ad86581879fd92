import json

import pytest

from runcard.ledger.clients.codex.javascript import read_script
from support.transcripts import FAILED, PASSED, PATCH, Codex

TEST = 'tools.exec_command({cmd: "pytest -q"})'
LINT = 'tools.exec_command({cmd: "ruff check"})'
EDIT = f"tools.apply_patch({json.dumps(PATCH)})"


def chunk(output: str, **state: int) -> dict[str, object]:
    return {"chunk_id": "a1", **state, "output": output}


@pytest.mark.parametrize(
    ("source", "commands"),
    [
        (r"""await tools.exec_command({"cmd": 'a \'b\'\n\u00e9\ud83d\ude00', n: 1.5})""", ["a 'b'\né😀"]),
        ("const d = 'api'\nconst cmd = `cd ${d} \\${x}` + ' -q'\ntools.exec_command({cmd})", ["cd api ${x} -q"]),
        (r"tools.exec_command({cmd: String.raw`grep \n`})", [r"grep \n"]),
        ("const o = {cmd: ['a', 'b'].join(' && ')}; tools.exec_command({...o, n: 1})", ["a && b"]),
        ("const cs = ['a', 'b']; await Promise.all(cs.map(cmd => tools.exec_command({cmd})))", ["a", "b"]),
        ("[['x', 'a'], ['y', 'b']].map(async ([n, c]) => { await tools.exec_command({cmd: c}) })", ["a", "b"]),
        ("for (const j of [{cmd: 'a'}, {cmd: 'b'}]) text(await tools.exec_command({cmd: j.cmd}));", ["a", "b"]),
        ("// tools.exec_command({cmd: 'a'})\ntext(\"tools.exec_command({cmd: 'b'})\")", []),
        ("s.split(/'/); tools.exec_command({cmd: 'a'})", ["a"]),
        ("tools.exec_command({cmd: 'rm ' + load('x')})", [None]),
        ("tools.exec_command({cmd: ok ? 'a' : 'b'})", [None]),
        ("let cmd = 'a'; cmd += ' b'; tools.exec_command({cmd})", [None]),
        ("const cmd = 'a'; found.map(cmd => tools.exec_command({cmd}))", [None]),
        ("const cs = ['a']; cs.push(x); for (const cmd of cs) { tools.exec_command({cmd}) }", [None]),
        ("const run = tools.exec_command; run({cmd: 'a'})", [None]),
        ("tools[name]({cmd: 'a'})", [None]),
        ("text(`${await tools.exec_command({cmd: 'a'})}`)", ["a"]),
        ("let cmd = 'a'; for (const x of [1]) { cmd = load() }; tools.exec_command({cmd})", [None]),
        ("const cmd = 'a'; if (x) { const cmd = 'b' }; tools.exec_command({cmd})", ["a"]),
        ("for (let n = 0; n < 3; n++) tools.exec_command({cmd: `sleep ${n}`})", [None]),
    ],
)
def test_a_command_is_read_exactly_or_not_at_all(source, commands):
    assert [(call.argument or {}).get("cmd") for call in read_script(source).calls] == commands


@pytest.mark.parametrize(
    "source",
    [
        "const a = [1,2,3,4,5,6,7,8,9];" + "for (const x of a) {" * 12 + "x" + "}" * 12,
        "const a = 'xxxxxxxx';" + "const a = a + a;" * 60 + "tools.exec_command(a)",
        "tools.exec_command(" + "[" * 5000,
    ],
    ids=["loops", "doubling", "nesting"],
)
def test_a_script_too_costly_to_follow_is_unreadable(source):
    assert [call.argument for call in read_script(source).calls] == [None]


def test_a_patch_inside_a_script_is_an_edit_and_precedes_the_test_after_it(tmp_path):
    session = Codex().custom("s", "exec", f"await {EDIT}; text(await {TEST})")
    run = session.printed("s", chunk(PASSED, exit_code=0)).read(tmp_path)
    assert run.keys == ["action:s.1", "result:s.1", "change:s.1", "action:s.2", "result:s.2"]
    assert (run.changes[0][0], run.results("s.2")) == ("/srv/shop/cart.py", [("ok", 0, PASSED)])


def test_a_patch_event_names_the_files_of_a_patch_that_was_computed(tmp_path):
    session = Codex().custom("s", "exec", "await tools.apply_patch(build())")
    session.event("patch_apply_end", call_id="exec-1", success=True, changes={"/srv/shop/a.py": {"type": "add"}})
    run = session.printed("s").read(tmp_path)
    assert ([action.effect for action in run.actions], run.changes[0][0]) == (["edit"], "/srv/shop/a.py")


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ([chunk(FAILED, exit_code=1), chunk("", exit_code=0)], [("error", 1, FAILED), ("ok", 0, "")]),
        ([FAILED, "clean\n"], [("unknown", None, FAILED), ("unknown", None, "clean\n")]),
        ([FAILED, "exit=1", "clean\n", "exit=0"], [("error", 1, FAILED), ("ok", 0, "clean\n")]),
        (["one text"], [("unknown", None, None), ("unknown", None, "one text")]),
        (
            [
                'Warning: truncated output\n{"chunk_id":"a","exit_code":1,"output":"F"}\n'
                '{"chunk_id":"b","exit_code":0,"output":"a\\'
            ],
            [("error", 1, "F"), ("ok", 0, "a\\")],
        ),
    ],
    ids=["results", "text", "notes", "undivided", "cut"],
)
def test_an_exit_code_is_known_only_where_the_script_printed_it(tmp_path, printed, expected):
    run = Codex().custom("s", "exec", f"await Promise.all([{TEST}, {LINT}])").printed("s", *printed).read(tmp_path)
    assert run.results("s.1") + run.results("s.2") == expected


def test_a_waited_script_can_yield_a_session_that_is_then_polled(tmp_path):
    session = Codex().custom("s", "exec", f"text(await {TEST})").printed("s", state="running with cell ID 4")
    session.call("w", "wait", cell_id="4").printed("w", chunk("..", session_id=7))
    session.custom("p", "exec", "text(await tools.write_stdin({session_id: 7}))")
    run = session.printed("p", chunk("F", exit_code=1)).read(tmp_path)
    assert run.results("s.1") == [("running", None, None), ("running", None, ".."), ("error", 1, "F")]
    assert [action.effect for action in run.actions] == ["shell", "poll", "poll"]


def test_a_loop_that_polls_its_own_command_gives_one_result(tmp_path):
    source = f"let r = await {TEST}; while (r.session_id) r = await tools.write_stdin({{session_id: r.session_id}})"
    session = Codex().custom("s", "exec", source).printed("s", chunk("..", session_id=7), chunk("F", exit_code=1))
    assert session.read(tmp_path).results("s.1") == [("error", 1, "..F")]


def test_a_failed_patch_stops_the_calls_after_it(tmp_path):
    session = Codex().custom("s", "exec", f"await {EDIT}; await {TEST}")
    run = session.printed("s", "Script error:\napply_patch verification failed: x", state="failed").read(tmp_path)
    assert (run.changes, run.results("s.1")[0][0], run.results("s.2")[0][0]) == ([], "error", "denied")


def test_what_cannot_be_read_stays_as_a_command_without_text(tmp_path):
    run = Codex().custom("s", "exec", "tools.apply_patch(load('p'))").printed("s").read(tmp_path)
    assert [(action.effect, action.command) for action in run.actions] == [("shell", None)]


def test_items_give_the_ids_that_hooks_carry_and_reveal_computed_commands(tmp_path):
    session = Codex(history_mode="paginated").custom("s", "exec", f"await {EDIT}; tools.exec_command({{cmd: f()}})")
    session.changed("exec-1").ran("exec-2", "pytest", 0, PASSED, cwd="file:///srv/my%20shop")
    run = session.printed("s", "{}").read(tmp_path)
    assert run.keys == ["action:exec-1", "result:exec-1", "change:exec-1", "action:exec-2", "result:exec-2"]
    assert (run.actions[1].command, run.actions[1].cwd) == ("pytest", "/srv/my shop")


def test_a_command_that_began_before_a_patch_ended_is_placed_before_it(tmp_path):
    session = Codex(history_mode="paginated").custom("s", "exec", f"await Promise.all([{TEST}, {EDIT}])")
    run = session.changed("exec-1").ran("exec-2", "pytest -q", 0, PASSED, took=2.5).printed("s").read(tmp_path)
    assert run.keys.index("action:exec-2") < run.keys.index("change:exec-1") < run.keys.index("result:exec-2")


def test_a_command_that_outlives_its_script_is_one_call_with_the_items_id_as_alias(tmp_path):
    session = Codex(history_mode="paginated").custom("s", "exec", f"text(await {TEST})")
    run = session.printed("s", chunk("", session_id=7)).ran("exec-1", "pytest -q", 1, FAILED, process_id="7")
    read = run.read(tmp_path)
    assert [action.call for action in read.actions] == ["s.1"]
    assert [(seen.status, seen.alias) for seen in read.observations("s.1")] == [("running", None), ("error", "exec-1")]


def test_denials_are_found_with_and_without_an_item(tmp_path):
    session = Codex(history_mode="paginated").custom("a", "exec", f"await {TEST}")
    session.printed("a", "Script error:\nCommand blocked by PreToolUse hook: no", state="failed")
    session.custom("b", "exec", f"await {LINT}").ran("exec-1", "ruff check", None, "", status="failed")
    run = session.printed("b", "Script error:\nexec_command failed: Rejected", state="failed").read(tmp_path)
    assert [run.results(action.call)[0][0] for action in run.actions] == ["denied", "denied"]
