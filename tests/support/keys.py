import shutil
import subprocess

import pytest


def make_key(folder, name):
    """A new SSH key. Returns the private key's path, and the public key's text."""
    if not shutil.which("ssh-keygen"):
        pytest.skip("ssh-keygen is not installed")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", folder / name], check=True)
    return folder / name, (folder / f"{name}.pub").read_text().strip()
