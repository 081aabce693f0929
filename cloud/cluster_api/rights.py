"""The one list of what Kubestow needs in the management cluster."""

import re
from collections.abc import Iterator, Mapping

from cloud.cluster_api import values
from cloud.cluster_api.objects import DEFINITIONS, GROUP, VERSIONS
from cloud.plugin import RbacRule
from cloud.provider import AccessError
from scheduler.model.label_syntax import is_label_value

CLONED_KINDS = "cloned-kinds"
_USUAL_GROUPS = (f"bootstrap.{GROUP}", f"infrastructure.{GROUP}")
_ON_CLONES = "get create delete"
_CRD_NAME = re.compile(r"([a-z][a-z0-9]*)(?<!template)s\.([a-z0-9][-a-z0-9]*(?:\.[a-z0-9][-a-z0-9]*)+)")


def cluster_named_by(flags: Mapping[str, str], *, needs_name: bool) -> tuple[str, str]:
    """Its namespace and name. Raises AccessError."""
    name, namespace = flags.get("cluster-name", ""), flags.get("cluster-namespace", "default")
    for flag, value in (("cluster-name", name), ("cluster-namespace", namespace)):
        if (needs_name and not value) or not is_label_value(value):
            raise AccessError(f"--{flag} must be that of a Cluster object, not {value!r}")
    return namespace, name


def management_rules(flags: Mapping[str, str]) -> Iterator[RbacRule]:
    """Raises AccessError for a bad flag. RBAC knows no versions, so any will do in a kind's name."""
    namespace, name = cluster_named_by(flags, needs_name=False)

    def rule(verbs: str, plural: str, group: str = GROUP, name: str = "") -> RbacRule:
        return RbacRule(verbs, f"{plural}.{VERSIONS[0]}.{group}", namespace=namespace, name=name)

    yield rule("get", "clusters", name=name)
    yield rule("get list", "machinedeployments")
    yield rule("get list create patch delete", "machines")
    yield RbacRule("get list create patch delete", "configmaps", namespace=namespace)  # records of launches
    kinds = values.items(flags.get(CLONED_KINDS, ""))
    if not kinds:
        yield from (rule(_ON_CLONES, "*", group) for group in _USUAL_GROUPS)
        yield RbacRule("get", DEFINITIONS)
    for each in kinds:
        if (parts := _CRD_NAME.fullmatch(each)) is None:
            raise AccessError(
                f"--{CLONED_KINDS} takes the names of the CRDs that templates are cloned into, "
                f"such as kubeadmconfigs.{_USUAL_GROUPS[0]}, not {each!r}"
            )
        kind, group = parts.groups()
        yield rule(_ON_CLONES, f"{kind}s", group)
        yield rule("get", f"{kind}templates", group)
        yield RbacRule("get", DEFINITIONS, name=f"{kind}templates.{group}")
