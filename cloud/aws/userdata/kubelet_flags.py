"""Reads the flags of the kubelet of 1.33 and 1.34 as the fields of its configuration that they override."""

import difflib
import re
import shlex
from typing import Any

from pydantic.alias_generators import to_camel

from cloud.aws.userdata.boot import UserDataError, kubelet_may_set
from cloud.aws.userdata.kubelet_fields import fault_in
from scheduler.model.label_syntax import KEY, NAME, is_label_key, is_label_value
from scheduler.numa.options import parse_bool

_SWITCHES = """
    anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling cpu-cfs-quota
    enable-controller-attach-detach enable-debugging-handlers enable-load-reader enable-server
    exit-on-lock-contention experimental-allocatable-ignore-eviction fail-cgroupv1 fail-swap-on
    kernel-memcg-notification local-storage-capacity-isolation log-cadvisor-usage log-json-split-stream
    log-text-split-stream make-iptables-util-chains protect-kernel-defaults register-node
    register-schedulable rotate-certificates rotate-server-certificates runonce seccomp-default
    serialize-image-pulls storage-driver-secure
"""
_NUMBERS = """
    container-log-max-files event-burst event-qps eviction-max-pod-grace-period healthz-port
    image-gc-high-threshold image-gc-low-threshold kube-api-burst kube-api-qps max-open-files max-pods
    maximum-dead-containers maximum-dead-containers-per-container node-status-max-images oom-score-adj
    pod-max-pids pods-per-core port read-only-port registry-burst registry-qps v
"""
_LISTS = """
    allowed-unsafe-sysctls cluster-dns enforce-node-allocatable tls-cipher-suites
"""
_PAIRS = """
    cpu-manager-policy-options eviction-hard eviction-minimum-reclaim eviction-soft
    eviction-soft-grace-period feature-gates kube-reserved node-labels qos-reserved system-reserved
    topology-manager-policy-options
"""
_TEXTS = """
    address application-metrics-count-limit authentication-token-webhook-cache-ttl authorization-mode
    authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl boot-id-file
    bootstrap-kubeconfig cert-dir cgroup-driver cgroup-root client-ca-file cloud-config cloud-provider
    cluster-domain config config-dir container-hints container-log-max-size container-runtime-endpoint
    containerd containerd-namespace cpu-cfs-quota-period cpu-manager-policy cpu-manager-reconcile-period
    event-storage-age-limit event-storage-event-limit eviction-pressure-transition-period
    experimental-mounter-path file-check-frequency global-housekeeping-interval hairpin-mode
    healthz-bind-address hostname-override housekeeping-interval http-check-frequency
    image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint
    kube-api-content-type kube-reserved-cgroup kubeconfig kubelet-cgroups lock-file log-flush-frequency
    log-json-info-buffer-size log-text-info-buffer-size logging-format machine-id-file manifest-url
    manifest-url-header memory-manager-policy minimum-container-ttl-duration minimum-image-ttl-duration
    node-ip node-status-update-frequency pod-cidr pod-infra-container-image pod-manifest-path provider-id
    register-with-taints reserved-cpus reserved-memory resolv-conf root-dir runtime-cgroups
    runtime-request-timeout storage-driver-buffer-duration storage-driver-db storage-driver-host
    storage-driver-password storage-driver-table storage-driver-user streaming-connection-idle-timeout
    sync-frequency system-cgroups system-reserved-cgroup tls-cert-file tls-min-version
    tls-private-key-file topology-manager-policy topology-manager-scope vmodule volume-plugin-dir
    volume-stats-agg-period
"""
_KINDS = {flag: kind for kind in (_SWITCHES, _NUMBERS, _LISTS, _PAIRS, _TEXTS) for flag in kind.split()}
_FIELDS = {
    "cgroups-per-qos": "cgroupsPerQOS",
    "cpu-cfs-quota": "cpuCFSQuota",
    "cpu-cfs-quota-period": "cpuCFSQuotaPeriod",
    "event-qps": "eventRecordQPS",
    "image-gc-high-threshold": "imageGCHighThresholdPercent",
    "image-gc-low-threshold": "imageGCLowThresholdPercent",
    "kube-api-burst": "kubeAPIBurst",
    "kube-api-qps": "kubeAPIQPS",
    "minimum-image-ttl-duration": "imageMinimumGCAge",
    "pod-max-pids": "podPidsLimit",
    "registry-qps": "registryPullQPS",
    "reserved-cpus": "reservedSystemCPUs",
    "rotate-server-certificates": "serverTLSBootstrap",
    "runonce": "runOnce",
}
"""Where the field is not the flag in camel case."""
_TAINT = re.compile(rf"{KEY}(=({NAME})?)?:(NoSchedule|PreferNoSchedule|NoExecute)|{KEY}")
_KUBELETS_OWN_LABELS = re.compile(
    r"kubernetes\.io/(hostname|os|arch)|beta\.kubernetes\.io/(os|arch|instance-type)"
    r"|(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region)"
)


def read_flags(given: list[str]) -> dict[str, Any]:
    """nodeadm joins them with spaces, and systemd splits them again. Raises UserDataError."""
    try:
        words = iter(shlex.split(" ".join(given)))
    except ValueError:
        raise UserDataError("spec.kubelet.flags: a quotation mark is not closed") from None
    config: dict[str, Any] = {}
    for word in words:
        written, equals, text = re.sub(r"^-v=?(?=\d)", "--v=", "--v" if word == "-v" else word).partition("=")
        flag = written[2:].replace("_", "-")
        if not written.startswith("--") or flag not in _KINDS:
            close = difflib.get_close_matches(written.lstrip("-"), _KINDS, 1, 0.85)
            fix = f"did you mean --{close[0]}?" if close else "remove it"
            raise UserDataError(f"spec.kubelet.flags: the kubelet has no flag {written}; {fix}")
        field = _FIELDS.get(flag) or to_camel(flag.replace("-", "_"))
        try:
            value = _value(
                flag, text if equals else "true" if _KINDS[flag] is _SWITCHES else next(words, None)
            )
            if flag != "register-with-taints" and (fault := fault_in(field, value)):
                raise ValueError(fault)
        except ValueError as error:
            raise UserDataError(f"spec.kubelet.flags: {written}: {error}") from None
        if field in config and isinstance(value, dict | list):  # a flag that is repeated adds to itself
            value = config[field] | value if isinstance(value, dict) else config[field] + value
        config[field] = value
    return config


def _value(flag: str, text: str | None) -> Any:
    if text is None:
        raise ValueError("give it a value")
    kind = _KINDS[flag]
    if kind is _SWITCHES:
        return _switch(text)
    if kind is _NUMBERS:
        return _number(text)
    if kind is _LISTS:
        return text.split(",") if text else []
    if flag == "feature-gates":
        return {name: _switch(state) for name, state in _pairs(flag, text).items()}
    if flag == "node-labels":
        return _labels(_pairs(flag, text))
    if flag == "reserved-memory":
        zones = (each.partition(":") for each in text.split(";") if each)
        return [{"numaNode": _number(zone), "limits": _pairs(flag, limits)} for zone, _, limits in zones]
    if flag == "register-with-taints":
        for taint in text.split(",") if text else ():
            if not _TAINT.fullmatch(taint):
                raise ValueError(f"write a taint like key=value:NoSchedule, not {taint!r}")
    return _pairs(flag, text) if kind is _PAIRS else text


def _switch(text: str) -> bool:
    if (state := parse_bool(text)) is None:
        raise ValueError(f"write true or false, not {text!r}")
    return state


def _number(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,19}", text):
        raise ValueError(f"write a whole number, not {text!r}")
    return int(text)


def _pairs(flag: str, text: str) -> dict[str, str]:
    joint = "<" if flag in ("eviction-hard", "eviction-soft") else "="
    if flag == "cpu-manager-policy-options" and "," in text:
        raise ValueError("it takes one option; repeat the flag for each")
    pairs = [each.partition(joint) for each in text.split(",") if each]
    if lacking := next((key for key, found, _ in pairs if not found), None):
        raise ValueError(f"write {lacking}{joint}VALUE")
    return {key.strip(): value.strip() for key, _, value in pairs}


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if not (is_label_key(key) and is_label_value(value)):
            raise ValueError(f"{key}={value} is not a valid label")
        if not kubelet_may_set(key) and not _KUBELETS_OWN_LABELS.fullmatch(key):
            raise ValueError(f"a kubelet may not set {key}; move it to the NodePool's labels")
    return labels
