"""Whether a Machine is still what its MachineDeployment would make. It is outside the group's rollouts."""

import hashlib
import json
import operator
from dataclasses import dataclass
from datetime import datetime

from cloud.cluster_api.groups import MachineGroup
from cloud.cluster_api.objects import field, machine_spec, name_of
from cloud.kube_api import Object
from cloud.offerings import OfferingKey
from cloud.provider import DriftCheck, LaunchDetails

_CONTENT = "Content"
_CHANGES = {
    "version": "now has the version {}",
    "infrastructure": "now has the template {}",
    "bootstrap": "is now bootstrapped by {}",
    f"infrastructure{_CONTENT}": "has an edited machine template",
    f"bootstrap{_CONTENT}": "has an edited bootstrap template",
    "node": "now gives its nodes other labels or taints",
    "rollout": "has been rolled out again, at {}",
}


@dataclass(frozen=True, slots=True)
class Expectation:
    details: tuple[tuple[str, str], ...]
    failure_domain: str
    """The group's own. Empty if it has none."""


@dataclass(frozen=True, slots=True)
class GroupDriftCheck(DriftCheck):
    selected: tuple[tuple[str, Expectation | None], ...]
    """By group. None for one that cannot replace a node now, so that none is called drifted."""

    def reason(self, offering: OfferingKey, launched: LaunchDetails) -> str:
        group, zone, _ = offering
        if group not in (selected := dict(self.selected)):
            return f"no longer selects a MachineDeployment {group}"
        if (expected := selected[group]) is None:
            return ""
        changes = (
            _CHANGES[key].format(now)
            for key, now in expected.details
            if _differs(key, launched.get(key), now)
        )
        if expected.failure_domain not in ("", zone):
            return f"selects MachineDeployment {group}, which is now in {expected.failure_domain}"
        return next((f"selects MachineDeployment {group}, which {each}" for each in changes), "")

    def fingerprint(self) -> tuple[object, ...]:
        return self.selected


def expectation(group: MachineGroup, now: datetime) -> Expectation:
    objects, spec = group.objects, machine_spec(group.objects.deployment)
    details = {"version": str(spec.get("version") or "")}
    for key, template in (("infrastructure", objects.infrastructure), ("bootstrap", objects.bootstrap)):
        if template is None:
            details[key] = f"Secret {field(spec, 'bootstrap', 'dataSecretName')}"
        else:
            details[key] = f"{template['kind']} {name_of(template)}"
            details[key + _CONTENT] = _content(template)
    machine = group.description.machine if group.description else None
    taints = [(each.key, each.value, each.effect) for each in machine.taints()] if machine else []
    details["node"] = _digest([machine.extra_labels if machine else (), sorted(taints)])
    details["rollout"] = _last_rollout(objects.deployment, now)
    return Expectation(tuple(details.items()), str(spec.get("failureDomain") or ""))


def _differs(key: str, then: str | None, now: str) -> bool:
    if then is None or not now:
        return False
    return _is_edited(then.split(), now.split()) if key.endswith(_CONTENT) else then != now


def _content(template: Object) -> str:
    uid, generation = (field(template, "metadata", each) or "-" for each in ("uid", "generation"))
    return (
        f"{template['apiVersion']} {uid} {generation} {_digest(field(template, 'spec', 'template', 'spec'))}"
    )


def _is_edited(then: list[str], now: list[str]) -> bool:
    """An upgrade converts a template, or adds defaults to it, and a move copies it. Neither is an edit."""
    is_same_version, is_same_object, is_same_generation, is_same_spec = map(operator.eq, then, now)
    if is_same_object:
        return not (is_same_generation or is_same_spec)
    return is_same_version and not is_same_spec


def _last_rollout(deployment: Object, now: datetime) -> str:
    """What `clusterctl alpha rollout restart` sets, once that time has come."""
    after = field(deployment, "spec", "rollout", "after") or field(deployment, "spec", "rolloutAfter")
    return str(after) if after and datetime.fromisoformat(after) <= now else ""


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
