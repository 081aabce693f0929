"""Why a Machine has no node yet, and whether it ever will. In v1beta2 no state is final."""

import re
from datetime import datetime, timedelta

from cloud.cluster_api.machines import OwnMachine
from cloud.cluster_api.objects import conditions_of, failure_of
from cloud.kube_api import Object
from cloud.provider import JoinProgress

_OF_PROVIDERS = ("BootstrapConfigReady", "BootstrapReady", "InfrastructureReady")
_OF_NODE = ("NodeReady", "NodeHealthy")
# There are no standard reasons. One that this misses is left to the registration timeout.
_ERROR = re.compile(r"Fail|(?<!Internal)Error|Quota|Insufficient|Exceeded")
PATIENCE = timedelta(minutes=3)
"""For how long a provider may report an error, and retry."""
_LONGEST_MESSAGE = 600


class ProgressReader:
    def __init__(self) -> None:
        self._errors: dict[str, tuple[datetime, datetime]] = {}
        """By Machine, when its error was first and last seen. A condition's own time ignores its reason."""

    def read(self, machine: OwnMachine, now: datetime) -> JoinProgress:
        name, remedy = machine.name, remedy_for(machine.origin.group)
        if failure := failure_of(machine.raw):
            return JoinProgress(
                "MachineFailed", f"Machine {name} has failed: {_short(failure)}", remedy, True
            )
        unmet = {each["type"]: each for each in conditions_of(machine.raw) if each.get("status") != "True"}
        error = next(
            (unmet[each] for each in _OF_PROVIDERS if each in unmet and _is_error(unmet[each])), None
        )
        errors = {key: seen for key, seen in self._errors.items() if now < seen[1] + PATIENCE}
        since = errors.pop(name, (now, now))[0]
        self._errors = errors | ({name: (since, now)} if error else {})
        if error is not None:
            has_failed = now >= since + PATIENCE
            reason = "MachineFailed" if has_failed else "MachineError"
            return JoinProgress(
                reason, f"Machine {name} reports an error: {_spelt(error)}", remedy, has_failed
            )
        waiting = next((unmet[each] for each in (*_OF_PROVIDERS, *_OF_NODE) if each in unmet), None)
        why = _spelt(waiting) if waiting else "Cluster API has not matched it to a Node"
        return JoinProgress("MachineNotJoined", f"Machine {name} has not joined: {why}", remedy)


def remedy_for(group: str) -> str:
    return f"Check the templates of MachineDeployment {group}, and the logs of their providers."


def _is_error(condition: Object) -> bool:
    return condition.get("severity") == "Error" or _ERROR.search(condition.get("reason", "")) is not None


def _spelt(condition: Object) -> str:
    said = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
    return f"{condition['type']} is {condition.get('status')}" + (f" ({_short(said)})" if said else "")


def _short(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_MESSAGE]
