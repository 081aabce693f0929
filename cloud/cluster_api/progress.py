"""Why a Machine has no node yet, and whether it ever will. In v1beta2 no state is final."""

import re

from cloud.cluster_api.machines import OwnMachine
from cloud.cluster_api.objects import conditions_of, failure_of
from cloud.kube_api import Object
from cloud.provider import JoinProgress

_OF_PROVIDERS = ("BootstrapConfigReady", "BootstrapReady", "InfrastructureReady")
_OF_NODE = ("NodeReady", "NodeHealthy")
# There are no standard reasons. One that this misses is left to the registration timeout.
_ERROR = re.compile(r"Fail|Error|Quota|Insufficient|Exceeded")
_ONLY_WAITING = ("InternalError", "SettingProviderIDOnNodeFailed")
"""Cluster API's own trouble in reading an object, and how Metal3 before 1.11 waits for a host to boot."""
_LONGEST_MESSAGE = 600


def progress_of(machine: OwnMachine) -> JoinProgress:
    name = machine.name
    remedy = (
        f"Check the templates of MachineDeployment {machine.origin.group}, and the logs of their providers."
    )
    if failure := failure_of(machine.raw):
        message = f"Machine {name} has failed: {_short(failure)}"
        return JoinProgress("MachineFailed", message, remedy, has_failed=True)
    unmet = {each["type"]: each for each in conditions_of(machine.raw) if each.get("status") != "True"}
    if error := next(
        (unmet[each] for each in _OF_PROVIDERS if each in unmet and _is_error(unmet[each])), None
    ):
        message = f"Machine {name} reports an error: {_spelt(error)}"
        return JoinProgress("MachineError", message, remedy, has_error=True)
    waiting = next((unmet[each] for each in (*_OF_PROVIDERS, *_OF_NODE) if each in unmet), None)
    why = _spelt(waiting) if waiting else "Cluster API has not matched it to a Node"
    return JoinProgress("MachineNotJoined", f"Machine {name} has not joined: {why}", remedy)


def _is_error(condition: Object) -> bool:
    if (reason := condition.get("reason", "")).startswith(_ONLY_WAITING):
        return False
    return condition.get("severity") == "Error" or _ERROR.search(reason) is not None


def _spelt(condition: Object) -> str:
    said = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
    return f"{condition['type']} is {condition.get('status')}" + (f" ({_short(said)})" if said else "")


def _short(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_MESSAGE]
