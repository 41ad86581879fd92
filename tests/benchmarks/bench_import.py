"""Importing and auditing transcripts. With --transcripts these are real ones; otherwise, made from a fixture."""

import json
import shutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path
from uuid import uuid4

from measuring import REPOSITORY, Row, best, command, ms, seconds
from realistic import step

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def sessions(folder, count, calls=300, output_times=1):
    """Claude Code sessions, whose records carry as much beside their content as the fixture's do."""
    lines = (REPOSITORY / "fixtures/transcripts/claude-code.jsonl").read_text().splitlines()
    template = next(record for record in map(json.loads, lines) if record.get("type") == "assistant")
    folder.mkdir()
    for session in range(count):
        with open(folder / f"{session}.jsonl", "w") as file:
            for number in range(calls):
                action, result = step(2 * number), step(2 * number + 1)
                output = result.output * output_times
                use = {"type": "tool_use", "id": action.call, "name": "Bash", "input": action.arguments}
                back = {"type": "tool_result", "tool_use_id": action.call, "content": output}
                for role, block, more in (
                    ("assistant", use, {}),
                    ("user", back, {"toolUseResult": {"stdout": output}}),
                ):
                    message = {**template["message"], "id": f"msg_{number}", "role": role, "content": [block]}
                    head = {"type": role, "sessionId": f"session-{session}", "uuid": str(uuid4())}
                    print(json.dumps({**template, **head, "message": message, **more}), file=file)
    return folder


def auditing(bench, folder, verb="audit"):
    ledger = bench.folder / "audited.db"
    run = command(bench.runcard, "--ledger", ledger, verb, "--json", folder, cwd=bench.folder)

    def work():
        for stale in bench.folder.glob("audited.db*"):
            stale.unlink()
        assert json.loads(run())

    return work


def peak_mb(bench, folder):
    words = [bench.runcard, "--ledger", bench.folder / f"{folder.name}.db", "audit", "--json", folder]
    peak = int(
        subprocess.run([sys.executable, "-c", PEAK, *words], check=True, capture_output=True, cwd=bench.folder).stdout
    )
    return peak / (1 << (20 if sys.platform == "darwin" else 10))


def again(bench, count):
    folder = sessions(bench.folder / "daily", count, calls=100)
    session = folder / "0.jsonl"
    lines = session.read_text().splitlines(keepends=True)
    session.write_text("".join(lines[:-20]))
    time.sleep(0.1)
    audit = command(bench.runcard, "--ledger", bench.folder / "daily.db", "audit", folder, cwd=bench.folder)
    first, later = seconds(audit), iter(lines[-20:])

    def grown():
        with session.open("a") as file:
            file.write(next(later) + next(later))
        audit()

    (unchanged,), (one, alone) = best(audit), best(grown, auditing(bench, session))
    work = f"`audit` of {count:,} sessions again, with nothing new: over the first"
    yield Row(work, unchanged / first, ms(unchanged, first), at_most=0.05 if count >= 1000 else None)
    work = "What one session's growth adds to that: over a first audit of it alone"
    yield Row(work, (one - unchanged) / alone, ms(one - unchanged, alone), at_most=1)


def one_folder(bench, count):
    def importing(folder):
        return seconds(command(bench.runcard, "--ledger", folder.with_suffix(".db"), "import", folder, cwd=folder))

    long, short = (importing(sessions(bench.folder / f"flat-{n}", n, calls=1)) for n in (count, count // 10))
    return Row(
        f"Import {count:,} sessions in one folder: over {count // 10}", long / short, ms(long, short), at_most=11
    )


def one_transcript(bench, megabytes):
    """Real sessions take about 4 KB for each event."""
    folder = sessions(bench.folder / "long", 1, calls=megabytes * 80, output_times=18)
    work = f"Peak memory to import and audit one transcript of {(folder / '0.jsonl').stat().st_size / 1e6:.0f} MB"
    return Row(work, peak_mb(bench, folder), "the whole process", at_most=200, unit=" MB")


def measure(bench):
    yield from again(bench, 1000 if bench.full else 100)
    yield one_folder(bench, 5000)
    yield one_transcript(bench, 200 if bench.full else 50)
    yield from first_audit(bench)


def unpacked(bench):
    """As clients keep them, which is also how `json.loads` needs them."""
    folder = Path(shutil.copytree(bench.transcripts, bench.folder / "real"))
    for path in list(folder.rglob("*.zst")):
        path.with_suffix("").write_bytes(zstd.decompress(path.read_bytes()))
        path.unlink()
    return folder


def first_audit(bench):
    few, many = sessions(bench.folder / "few", 10), sessions(bench.folder / "ten-times", 100)
    folder, kind = (unpacked(bench), "real") if bench.transcripts else (many, "made-up")
    files = [path for path in folder.rglob("*.json*") if path.is_file()]
    size = sum(path.stat().st_size for path in files)

    def bare():
        for path in files:
            data = path.read_bytes()
            for line in [data] if data.startswith(b"{\n") else data.split(b"\n"):
                try:
                    json.loads(line)
                except ValueError:
                    continue

    parsed, imported, audited = best(bare, auditing(bench, folder, "import"), auditing(bench, folder), rounds=3)
    work = f"Import and audit {size / 1e6:.0f} MB of {kind} transcripts: over a bare `json.loads`"
    yield Row(work, audited / parsed, ms(audited, parsed), at_most=5)
    yield Row("Only importing them: over a bare `json.loads`", imported / parsed, ms(imported, parsed))
    for words in (["search", "test"], ["runs"]):
        command(bench.runcard, "--ledger", bench.folder / "audited.db", *words, cwd=bench.folder)()
    stored = (bench.folder / "audited.db").stat().st_size
    yield Row(
        "That ledger, with its views and search index: over the source",
        stored / size,
        f"{stored / 1e6:.1f} MB",
        at_most=0.5,
    )
    long, short = best(auditing(bench, many), auditing(bench, few), rounds=2)
    yield Row("Ten times the sessions: time", long / short, ms(long, short), at_most=11)
    high, low = peak_mb(bench, many), peak_mb(bench, few)
    yield Row("Ten times the sessions: peak memory", high / low, f"{high:.0f} MB against {low:.0f} MB", at_most=1.5)
