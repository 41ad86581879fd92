"""What a check is about to use, as far as its command and the run's earlier results say."""

import os

from msgspec import Struct

from ..base.process import Command, users_environment
from ..core.contract.model import Check
from ..core.paths import report_of
from ..inputs.observing import Observer, Terms
from ..inputs.steering import programs_behind, steering_digest
from ..runs.input_changes import files_made_by
from ..runs.journal import Journal
from ..shell.exits import commands_in
from ..shell.wrappers import unwrap
from ..testoutput.tools import subjects_of
from ..workspace.scan import Scan
from .adhoc import shell_text


class Launch(Struct, frozen=True):
    """A command, as this shell would start it."""

    programs: list[str]
    steering: str
    builds: bool


def launch_of(journal: Journal, scan: Scan, check: Check, command: Command) -> Launch:
    text, environment = shell_text(command), users_environment()
    parts = [part.argv for part in commands_in(text) or () if part.argv and not part.is_housekeeping]
    names = [argv[0] for argv in parts]
    names += [wrapped.argv[0] for wrapped in map(unwrap, parts) if wrapped and wrapped.argv and not wrapped.may_be_task]
    programs = programs_behind(names, os.path.join(journal.root, check.cwd), environment)
    steering = steering_digest(journal.inputs(scan).reader, text, programs, environment)
    return Launch(programs, steering, builds=any("build" in subjects_of(argv) for argv in parts))


def observer_for(journal: Journal, scan: Scan, check: Check, launch: Launch) -> Observer:
    state, inputs = journal.snapshot(), journal.inputs(scan)
    made = {name: files_made_by(inputs, entry.execution) for name, entry in state.checks.items()}
    entries = state.checks.values()
    terms = Terms(
        ignored=(*state.contract.ignore, *(path for entry in entries for path in report_of(entry.check))),
        own_outputs=check.outputs,
        all_outputs=tuple(pattern for entry in entries for pattern in entry.check.outputs),
        made_before=made.get(check.id, set()),
        made_by_any={path for paths in made.values() for path in paths},
        builds=launch.builds,
    )
    return Observer(inputs.reader, scan.snapshot.listing, launch.programs, terms)
