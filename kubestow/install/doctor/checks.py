"""The one list of checks. A check that cannot be made becomes a warning, and the rest go on."""

from collections.abc import AsyncIterator, Callable

from cloud.findings import Finding
from cloud.plugin import ProviderInputs
from cloud.provider import CloudError
from kubestow.install.doctor import (
    access,
    definitions,
    drift,
    management,
    node_load,
    other_controllers,
    pools,
    requests,
    shadow,
)
from kubestow.install.doctor.installation import Installation
from kubestow.kube.decode.kinds import KINDS
from kubestow.kube.discovery import NEWEST_KNOWN, check_version, is_newer_than_known
from kubestow.kube.errors import Forbidden, KubeError, Unauthorized, UnsupportedCluster


async def examine(installation: Installation, inputs: ProviderInputs | None) -> list[Finding]:
    """`inputs` are for the provider's own checks, which come last."""
    try:
        version = await check_version(installation.client)
    except UnsupportedCluster as error:
        return [Finding("error", "Kubernetes", str(error), "Upgrade the cluster.")]
    except KubeError as error:
        doubtful = (
            "credentials" if isinstance(error, Unauthorized | Forbidden) else "address and certificates"
        )
        return [Finding("error", "Kubernetes", str(error), f"Check the {doubtful} in the kubeconfig.")]
    findings = [Finding("ok", "Kubernetes", f"{version} at {installation.client.transport.server}")]
    if is_newer_than_known(version):
        known = ".".join(map(str, NEWEST_KNOWN))
        problem = (
            f"{version} is newer than {known}, the newest that Kubestow knows, so it may ignore new fields"
        )
        findings.append(
            Finding(
                "warning",
                "Kubernetes",
                problem,
                "Upgrade Kubestow. Until then, watch for UnknownField events.",
            )
        )
    for subject, check in _SHADOW_CHECKS if installation.shadow else _CHECKS:
        try:
            async for finding in check(installation):
                findings.append(finding)
        except KubeError as error:
            remedy = "Run doctor as an administrator, with --as USER." if isinstance(error, Forbidden) else ""
            findings.append(Finding("warning", subject, f"not checked: {error}", remedy))
    if installation.shadow:
        findings.append(await shadow.check_prices(installation, inputs))
    elif (provider := installation.provider) and inputs:
        try:
            findings += await provider.check(inputs) if provider.check else ()
        except (CloudError, KubeError) as error:  # such as a flag that names no kubeconfig
            findings.append(Finding("error", "Cloud", str(error), "Correct the flags."))
        else:
            findings += await management.check(installation, provider, inputs)
    return findings


async def _apis(installation: Installation) -> AsyncIterator[Finding]:
    await installation.discovery.prefetch(kind.resource for kind in KINDS)
    absent = [kind for kind in KINDS if await installation.discovery.find(kind.resource) is None]
    if required := ", ".join(str(kind.resource) for kind in absent if not kind.optional):
        remedy = "Enable them in the API server's --runtime-config."
        yield Finding("error", "APIs", f"not served: {required}", remedy)
    elif optional := ", ".join(str(kind.resource) for kind in absent):
        yield Finding("ok", "APIs", f"optional, and not served: {optional}")


_CHECKS: tuple[tuple[str, Callable[[Installation], AsyncIterator[Finding]]], ...] = (
    ("APIs", _apis),
    (access.SUBJECT, access.check),
    (definitions.SUBJECT, definitions.check),
    (node_load.SUBJECT, lambda each: node_load.check(each.settings.configuration, each.client)),
    (other_controllers.SCHEDULERS, other_controllers.check_schedulers),
    (other_controllers.UNCLAIMED, other_controllers.check_unclaimed_pods),
    (other_controllers.AUTOSCALERS, other_controllers.check_autoscalers),
    (requests.SUBJECT, requests.check),
    (pools.SUBJECT, pools.check),
    (drift.SUBJECT, drift.check),
)
_SHADOW_CHECKS = (("APIs", _apis), (access.SUBJECT, access.check), (pools.SUBJECT, shadow.check_pools))
