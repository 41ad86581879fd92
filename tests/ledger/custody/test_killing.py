import subprocess
import sys

from support import killing


def test_no_acknowledged_event_is_lost_to_kill_9():
    done = subprocess.run([sys.executable, killing.__file__, "40"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "40 kills" in done.stdout
