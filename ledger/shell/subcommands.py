"""Finds a subcommand behind the options that may stand before it, as in `docker compose -f ci.yml run`."""

from __future__ import annotations

from msgspec import Struct

from .options import Options

_DOCKER = "-f --file -p --project-name --project-directory --profile --env-file -c --context -H --host"
# The options that take a value there.
_VALUED = {
    **dict.fromkeys(("docker", "docker-compose", "podman"), _DOCKER),
    "uv": "--directory --project --cache-dir",
    "poetry": "-C --directory -P --project",
    "go": "-C",
    "cargo": "--color --config -Z -C",
    "bun": "--cwd --env-file -F --filter",
    "npm": "--prefix -w --workspace --loglevel",
    "pnpm": "-C --dir -F --filter --reporter",
    "yarn": "--cwd",
}
_FOLDER = "-C --directory --dir --cwd --prefix"
_PACKAGES = "-F --filter -w --workspace --workspaces -r --recursive"


class Subcommand(Struct, frozen=True):
    arguments: list[str]  # From the subcommand on.
    chdir: str | None = None
    in_packages: bool = False  # It runs in packages of a workspace, whose folders the words do not give.


def subcommand_of(program: str, arguments: list[str]) -> Subcommand:
    valued = _VALUED.get(program)
    if valued is None or not arguments:
        return Subcommand(arguments)
    if program == "cargo" and arguments[0].startswith("+"):  # A toolchain.
        arguments = arguments[1:]
    options = Options(arguments, valued, stop=True)
    rest = options.operands
    if not rest:
        return Subcommand(arguments)
    if program == "yarn" and rest[0] == "workspace" and len(rest) > 2:
        return Subcommand(rest[2:], in_packages=True)
    if rest[0] == "compose":
        rest = ["compose", *Options(rest[1:], valued, stop=True).operands]
    return Subcommand(rest, options.value(_FOLDER), options.has(_PACKAGES))
