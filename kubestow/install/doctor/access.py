"""Whether the controller's identity may do what its features need."""

import shlex
from collections.abc import AsyncIterator
from dataclasses import replace

from cloud.findings import Finding
from kubestow.install.doctor.installation import Installation
from kubestow.install.rbac.permissions import permissions_for
from kubestow.kube.reviews import Permission, missing_permissions
from kubestow.providers.resources import of_other_providers

SUBJECT = "Permissions"


async def check(installation: Installation) -> AsyncIterator[Finding]:
    who = installation.user or "this kubeconfig's user"
    command = shlex.join(["kubestow", "rbac", installation.user or "USER", *installation.rbac_flags])
    for feature in installation.features:
        needed = permissions_for([feature], installation.settings)
        missing = await missing_permissions(installation.client, needed, installation.user)
        allowed = {each.resource for each in needed} - {each.resource for each in missing}
        needless = of_other_providers(allowed)
        if missing := [each for each in missing if each.resource not in needless]:
            problem = f"for {feature.purpose}, {who} may not {in_words(missing)}"
            remedy = f"{command} | kubectl apply -f -"
            if feature.without:
                yield Finding("warning", SUBJECT, f"{problem}, so {feature.without}", remedy)
            else:
                yield Finding("error", SUBJECT, problem, remedy)
        else:
            yield Finding("ok", SUBJECT, f"{who} has every permission for {feature.purpose}")


def in_words(permissions: list[Permission]) -> str:
    verbs: dict[Permission, list[str]] = {}
    for each in permissions:
        verbs.setdefault(replace(each, verb=""), []).append(each.verb)
    return "; ".join(str(replace(target, verb=", ".join(its))) for target, its in verbs.items())
