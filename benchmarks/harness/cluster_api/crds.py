"""Cluster API's own CRDs in one version, and small ones for an infrastructure and a bootstrap provider."""

from typing import Literal

import yaml

from benchmarks.harness.command import ROOT
from kubestow.dev.sandbox.api import Object

Version = Literal["v1beta1", "v1beta2"]

CORE = "cluster.x-k8s.io"
BOOTSTRAP = f"bootstrap.{CORE}"
INFRASTRUCTURE = f"infrastructure.{CORE}"
INFRASTRUCTURE_VERSION = "v1alpha3"
"""Not the contract's, so that a reader of a reference must look it up."""
REAL_CRDS = ROOT.parent / "shared" / "data" / "manifests" / "cluster-api"


def core_crds(version: Version) -> list[Object]:
    """There is no conversion webhook, so the version is the only one."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    crds = [yaml.load(path.read_text(), loader) for path in sorted(REAL_CRDS.glob("*.yaml"))]
    for crd in crds:
        (chosen,) = (each for each in crd["spec"]["versions"] if each["name"] == version)
        crd["spec"]["versions"] = [chosen | {"storage": True, "deprecated": False}]
        crd["spec"]["versions"][0].pop("deprecationWarning", None)
    return crds


def bootstrap_crds(version: Version) -> list[Object]:
    return [open_crd(BOOTSTRAP, version, f"KubeadmConfig{end}", version) for end in ("", "Template")]


def infrastructure_crds(contract: Version) -> list[Object]:
    kinds = ("SimulatedMachine", "SimulatedMachineTemplate")
    return [open_crd(INFRASTRUCTURE, INFRASTRUCTURE_VERSION, kind, contract) for kind in kinds]


def open_crd(group: str, version: str, kind: str, contract: Version) -> Object:
    """A provider's kind that takes any spec and status."""
    plural, anything = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": anything, "status": anything}}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "labels": {f"{CORE}/{contract}": version}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
