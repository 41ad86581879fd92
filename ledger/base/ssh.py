"""Signatures in OpenSSH's own format, made and checked by ssh-keygen."""

import os
import re
import subprocess
import tempfile
from functools import lru_cache

from .errors import BadInput

_PUBLIC_KEY = re.compile(r"(?:^|\s)((?:ssh|ecdsa|sk)-[\w@.-]+ [A-Za-z0-9+/]{40,}={0,3})(?=\s|$)")


def public_keys(text: str) -> list[str]:
    """Those in a .pub file, or in lines of authorized_keys or allowed_signers."""
    return [
        found[1]
        for line in text.splitlines()
        if not line.lstrip().startswith("#") and (found := _PUBLIC_KEY.search(line))
    ]


def _keygen(*arguments: str, data: bytes) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", "-Y", *arguments], input=data, capture_output=True)
    except FileNotFoundError:
        raise BadInput("Signatures need ssh-keygen, which is not on the PATH. Install OpenSSH 8.2 or later.") from None


def sign(data: bytes, key_file: str | os.PathLike[str], purpose: str) -> str:
    """`key_file` is a private key, or the public half of one that an agent or a token holds."""
    done = _keygen("sign", "-f", os.path.abspath(os.path.expanduser(key_file)), "-n", f"runcard-{purpose}", data=data)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").replace("@", "").split())[-200:]
        raise BadInput(f"Cannot sign with {os.fspath(key_file)} ({cause}). Name an SSH private key that you can use.")
    return done.stdout.decode()


@lru_cache(maxsize=1024)
def signer_of(data: bytes, signature: str, purpose: str, keys: tuple[str, ...] | None) -> str | None:
    """The fingerprint of the key that made a good signature, if it is one of `keys`; with None, whichever it is."""
    with tempfile.TemporaryDirectory(prefix="runcard-") as folder:
        with open(f"{folder}/signature", "w", encoding="ascii", errors="replace") as file:
            file.write(signature)
        with open(f"{folder}/signers", "w") as file:
            file.writelines(f"signer {key}\n" for key in keys or ())
        how = ["check-novalidate"] if keys is None else ["verify", "-f", f"{folder}/signers", "-I", "signer"]
        done = _keygen(*how, "-n", f"runcard-{purpose}", "-s", f"{folder}/signature", data=data)
    found = re.search(r"SHA256:\S+", done.stdout.decode(errors="replace"))
    return found[0] if found and done.returncode == 0 else None
