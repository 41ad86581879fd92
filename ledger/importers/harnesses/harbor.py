"""Harbor's `result.json`, which holds the task, reward and stop reason that a trajectory lacks."""

from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...base.errors import BadInput
from ...core.events import SessionDescribed
from ...transcripts.files.folders import file_inside
from ...transcripts.files.source import SourceFile
from ...transcripts.values import dig, mapping, number, text
from ..generic.runs import criteria_in

TRIAL_LABEL = "harbor_trial"


class HarborTrial(NamedTuple):
    name: str
    task: str | None
    reward: float | None
    stop_reason: str | None = None
    criteria: dict[str, str] | None = None

    def describe(self, described: SessionDescribed) -> SessionDescribed:
        if self.reward is not None:
            described = replace(described, reward=self.reward)
        return replace(
            described,
            task=described.task or self.task,
            stop_reason=described.stop_reason or self.stop_reason,
            criteria=self.criteria or described.criteria,
            labels={**described.labels, TRIAL_LABEL: self.name},
        )


def read_trial(result: object) -> HarborTrial | None:
    fields = mapping(result)
    if not (text(fields.get("trial_name")) and text(fields.get("task_name"))):
        return None
    rewards = mapping(dig(fields, "verifier_result", "rewards"))
    if len(rewards) == 1:
        [reward] = rewards.values()
        criteria = None
    else:
        reward = rewards.get("reward")
        criteria = criteria_in(rewards)
    stop_reason = text(dig(fields, "exception_info", "exception_type")) or None
    return HarborTrial(fields["trial_name"], fields["task_name"], number(reward), stop_reason, criteria)


def trial_beside(trajectory: Path) -> HarborTrial | None:
    """The result of the trial, where a trajectory is still at `TRIAL/agent/`."""
    if trajectory.parent.name != "agent":
        return None
    path = file_inside(trajectory.parent.parent, "result.json")
    if path is None:
        return None
    try:
        return read_trial(SourceFile(path).document)
    except BadInput:
        return None
