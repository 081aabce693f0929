"""Whether the controller may do what it needs in the cluster that holds its provider's machines."""

import shlex

from cloud.findings import Finding
from cloud.plugin import ProviderInputs, ProviderPlugin
from cloud.provider import CloudError
from kubestow.install.doctor.access import SUBJECT, in_words
from kubestow.install.doctor.installation import Installation
from kubestow.install.rbac.permissions import permissions_of
from kubestow.kube.client import Client
from kubestow.kube.errors import KubeError
from kubestow.kube.reviews import missing_permissions


async def check(
    installation: Installation, provider: ProviderPlugin, inputs: ProviderInputs
) -> list[Finding]:
    """With a kubeconfig for that cluster, its user is checked. Otherwise the controller's own identity is."""
    if (access := provider.management) is None:
        return []
    kubeconfig = inputs.flags.get(access.kubeconfig_flag)
    user = "" if kubeconfig else installation.user
    try:
        flags = await access.narrowest_flags(inputs)
        needed = permissions_of(access.rules(flags))
        if kubeconfig:
            async with Client.from_kubeconfig(kubeconfig) as client:
                missing = await missing_permissions(client, needed)
        else:
            missing = await missing_permissions(installation.client, needed, user)
    except (CloudError, KubeError) as error:
        return [Finding("warning", SUBJECT, f"not checked in the management cluster: {error}")]
    who = f"the user of {kubeconfig}" if kubeconfig else user or "this kubeconfig's user"
    if not missing:
        return [Finding("ok", SUBJECT, f"{who} has every permission for the management cluster")]
    given = (f"--{name}={value}" for name, value in flags.items())
    command = shlex.join(
        ["kubestow", "rbac", user or "USER", f"--cloud={provider.name}", "--management", *given]
    )
    where = " --kubeconfig ADMIN_OF_THE_MANAGEMENT_CLUSTER" * bool(kubeconfig)
    problem = f"in the management cluster, {who} may not {in_words(missing)}"
    return [Finding("error", SUBJECT, problem, f"{command} | kubectl{where} apply -f -")]
