"""The EC2NodeClass resource: how machines are launched. Field names are Karpenter's. Needs no boto3."""

from __future__ import annotations

import hashlib
import json
import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from cloud.offerings import GIB, ImageFamily, KubeletSettings
from scheduler.model.quantity import parse_amount

_ALIAS_FAMILIES: dict[str, ImageFamily] = {"al2023": "AL2023", "bottlerocket": "Bottlerocket"}
_NOT_IMPLEMENTED = (
    *("capacityReservationSelectorTerms", "placementGroupSelector", "networkInterfaces"),
    *("ipPrefixCount", "context", "cpuOptions", "connectionTracking", "enclaveOptions"),
)
# Whoever finds these tags on an instance takes it for their own, and may terminate it.
_OWNERSHIP_TAG = re.compile(
    r"aws:.*|kubestow\.io/.*|kubernetes\.io/cluster/.*|eks:eks-cluster-name|karpenter\.k8s\.aws/ec2nodeclass"
    r"|karpenter\.sh/(nodepool|nodeclaim|managed-by|provisioner-name)"
)


def _number_as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _quantity(text: str) -> str:
    parse_amount("memory", text)
    return text


def _threshold(text: str) -> str:
    if not text.endswith("%"):
        return _quantity(text)
    if not re.fullmatch(r"(100|\d{1,2}(\.\d+)?)%", text):
        raise ValueError(f"{text!r} is not a percentage from 0% to 100%")
    return text


_INT_OR_STRING = WithJsonSchema({"x-kubernetes-int-or-string": True})
Quantity = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_quantity), _INT_OR_STRING]
Threshold = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_threshold), _INT_OR_STRING]
Duration = Annotated[str, Field(pattern=r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$")]
Text = Annotated[str, Field(min_length=1)]
Switch = Literal["enabled", "disabled"]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True)

    def given(self) -> dict[str, Any]:
        """The fields that have a value, by their names in the resource."""
        return {
            key: value for key, value in self.model_dump(by_alias=True).items() if value not in (None, {})
        }


class SubnetTerm(_Model):
    """Selects by ID, or by having all the tags. A tag's value may be `*`."""

    id: Text | None = None
    tags: dict[str, Text] = {}

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        given = self.given()
        if not given.keys() - {"owner"}:
            raise ValueError("a selector term must select by something, such as id or tags")
        for alone in ("id", "alias", "ssmParameter"):
            if alone in given and len(given) > 1:
                raise ValueError(f"{alone} cannot be combined with another field in one term")
        return self


class SecurityGroupTerm(SubnetTerm):
    """Selects by ID, or by name and tags."""

    name: Text | None = None


class ImageTerm(SubnetTerm):
    """Selects by alias, ID or parameter, or by name, owner and tags."""

    alias: str | None = Field(None, description="al2023@latest, bottlerocket@latest, or a pinned @vVERSION.")
    name: Text | None = None
    owner: Text | None = Field(None, description="With name, the default is this account and Amazon.")
    ssm_parameter: Text | None = None

    @field_validator("alias")
    @classmethod
    def _known_alias(cls, alias: str | None) -> str | None:
        if alias is not None and not re.fullmatch(
            r"al2023@(latest|v\d{8})|bottlerocket@(latest|v?\d[\d.]*)", alias
        ):
            raise ValueError(
                f"the alias {alias!r} is not supported; use al2023@latest, al2023@vYYYYMMDD, "
                "bottlerocket@latest or bottlerocket@vX.Y.Z"
            )
        return alias


class Kubelet(_Model):
    """Kubelet settings. A NodePool sets the topology, CPU and memory manager policies."""

    max_pods: int | None = Field(None, ge=1)
    pods_per_core: int | None = Field(None, ge=0)
    kube_reserved: dict[str, Quantity] = {}
    system_reserved: dict[str, Quantity] = {}
    eviction_hard: dict[str, Threshold] = {}
    eviction_soft: dict[str, Threshold] = {}
    eviction_soft_grace_period: dict[str, Duration] = {}
    eviction_max_pod_grace_period: int | None = None
    cluster_dns: list[Text] | None = Field(None, alias="clusterDNS", min_length=1)
    image_gc_high_threshold_percent: int | None = Field(
        None, alias="imageGCHighThresholdPercent", ge=0, le=100
    )
    image_gc_low_threshold_percent: int | None = Field(None, alias="imageGCLowThresholdPercent", ge=0, le=100)
    cpu_cfs_quota: bool | None = Field(None, alias="cpuCFSQuota")

    @field_validator("kube_reserved", "system_reserved")
    @classmethod
    def _reservable(cls, reserved: dict[str, str]) -> dict[str, str]:
        for resource in reserved.keys() - {"cpu", "memory", "ephemeral-storage", "pid"}:
            raise ValueError(f"{resource!r} cannot be reserved; use cpu, memory, ephemeral-storage or pid")
        return reserved

    @field_validator("eviction_hard", "eviction_soft")
    @classmethod
    def _known_signals(cls, thresholds: dict[str, str]) -> dict[str, str]:
        for signal in thresholds:
            if not re.fullmatch(r"(memory|pid)\.available|(node|image)fs\.(available|inodesFree)", signal):
                raise ValueError(f"{signal!r} is not an eviction signal, such as memory.available")
        return thresholds

    @model_validator(mode="after")
    def _kubelet_would_start(self) -> Self:
        if self.eviction_soft.keys() != self.eviction_soft_grace_period.keys():
            raise ValueError("evictionSoft and evictionSoftGracePeriod must name the same signals")
        low, high = self.image_gc_low_threshold_percent, self.image_gc_high_threshold_percent
        if (80 if low is None else low) >= (85 if high is None else high):
            raise ValueError("imageGCLowThresholdPercent (80) must be below imageGCHighThresholdPercent (85)")
        return self

    def settings(self) -> KubeletSettings:
        return KubeletSettings(
            self.max_pods, self.pods_per_core, self.kube_reserved, self.system_reserved, self.eviction_hard
        )


class Ebs(_Model):
    """An EBS volume."""

    volume_size: Quantity | None = Field(None, description="Such as 100Gi; rounded up to whole GiB.")
    volume_type: Literal["standard", "io1", "io2", "gp2", "gp3", "sc1", "st1"] = "gp3"
    encrypted: bool = True
    delete_on_termination: bool = True
    iops: int | None = Field(None, ge=1)
    throughput: int | None = Field(None, ge=1)
    kms_key_id: Text | None = Field(None, alias="kmsKeyID")
    snapshot_id: Text | None = Field(None, alias="snapshotID")
    volume_initialization_rate: int | None = Field(None, ge=100, le=300)

    @model_validator(mode="after")
    def _has_a_size(self) -> Self:
        if self.volume_size is None and self.snapshot_id is None:
            raise ValueError("give volumeSize or snapshotID")
        if self.volume_size is not None and parse_amount("storage", self.volume_size) < 10**9:
            raise ValueError(f"volumeSize {self.volume_size} is under a gigabyte; write it like 100Gi")
        return self

    @property
    def size_gib(self) -> int | None:
        return math.ceil(parse_amount("storage", self.volume_size) / GIB) if self.volume_size else None


class BlockDevice(_Model):
    """A volume and where it is attached."""

    device_name: Text
    ebs: Ebs
    root_volume: bool = Field(False, description="Marks the volume that holds the kubelet's directory.")


class MetadataOptions(_Model):
    """The instance metadata service. By default it needs IMDSv2 and is out of pods' reach."""

    http_endpoint: Switch = "enabled"
    http_protocol_ipv6: Switch = Field("disabled", alias="httpProtocolIPv6")
    http_put_response_hop_limit: int = Field(1, ge=1, le=64)
    http_tokens: Literal["required", "optional"] = "required"


class EC2NodeClassSpec(_Model):
    """How to launch a node on EC2. Within a list of selector terms, any term may match."""

    subnet_selector_terms: list[SubnetTerm] = Field(min_length=1, max_length=30)
    security_group_selector_terms: list[SecurityGroupTerm] = Field(min_length=1, max_length=30)
    ami_selector_terms: list[ImageTerm] = Field(min_length=1, max_length=30)
    ami_family: ImageFamily | None = Field(None, description="The form of user data. An alias implies it.")
    role: Text | None = Field(None, description="The name of the nodes' IAM role.")
    instance_profile: Text | None = Field(None, description="An instance profile's name, instead of role.")
    user_data: str | None = Field(None, description="Merged with the generated user data, which wins.")
    tags: dict[str, Annotated[str, Field(max_length=256)]] = Field({}, max_length=40)
    kubelet: Kubelet = Kubelet.model_validate({})
    block_device_mappings: list[BlockDevice] = Field([], max_length=50)
    instance_store_policy: Literal["RAID0"] | None = None
    metadata_options: MetadataOptions = MetadataOptions.model_validate({})
    associate_public_ip_address: bool | None = Field(None, alias="associatePublicIPAddress")
    detailed_monitoring: bool = False

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_is_not_implemented(cls, data: object) -> object:
        if isinstance(data, dict) and (named := [name for name in _NOT_IMPLEMENTED if name in data]):
            raise ValueError(f"Kubestow does not implement {', '.join(named)}")
        return data

    @field_validator("tags")
    @classmethod
    def _no_ownership_tags(cls, tags: dict[str, str]) -> dict[str, str]:
        for key in tags:
            if _OWNERSHIP_TAG.fullmatch(key):
                raise ValueError(f"the tag {key} is reserved, because it says who owns an instance")
            if not 0 < len(key) <= 128:
                raise ValueError("a tag's key must have 1 to 128 characters")
        return tags

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.role is None) == (self.instance_profile is None):
            raise ValueError("give exactly one of role and instanceProfile")
        if self.role and not re.fullmatch(r"[\w+=,.@-]{1,64}", self.role):
            raise ValueError(f"role must be a role's name, without ARN or path, not {self.role!r}")
        if self.alias and len(self.ami_selector_terms) > 1:
            raise ValueError("an alias must be the only term of amiSelectorTerms")
        if not self.alias and not self.ami_family:
            raise ValueError("amiFamily is needed when amiSelectorTerms has no alias")
        if self.alias and self.ami_family not in (None, "Custom", self.alias_family):
            raise ValueError(f"amiFamily {self.ami_family} does not go with the alias {self.alias}")
        if sum(device.root_volume for device in self.block_device_mappings) > 1:
            raise ValueError("only one of blockDeviceMappings can be the rootVolume")
        return self

    @property
    def alias(self) -> str | None:
        return next((term.alias for term in self.ami_selector_terms if term.alias), None)

    @property
    def alias_family(self) -> ImageFamily | None:
        return _ALIAS_FAMILIES[self.alias.partition("@")[0]] if self.alias else None

    @property
    def family(self) -> ImageFamily:
        return self.ami_family or self.alias_family or "Custom"

    def block_devices(self) -> list[BlockDevice]:
        """The user's mappings, or the family's defaults. A custom image keeps its own."""
        sizes = {
            "AL2023": {"/dev/xvda": "20Gi"},
            "Bottlerocket": {"/dev/xvda": "4Gi", "/dev/xvdb": "20Gi"},
            "Custom": {},
        }[self.family]
        return self.block_device_mappings or [
            BlockDevice.model_validate({"deviceName": name, "ebs": {"volumeSize": size}})
            for name, size in sizes.items()
        ]

    def drift_hash(self) -> str:
        """Leaves out the selectors: what they select matters, not how they are written."""
        selectors = {"subnet_selector_terms", "security_group_selector_terms", "ami_selector_terms"}
        fields = self.model_dump(exclude=selectors | {"ami_family"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps([self.family, fields], sort_keys=True).encode()).hexdigest()[:16]


class SubnetStatus(_Model):
    """A selected subnet."""

    id: str
    zone: str
    zone_id: str = Field("", alias="zoneID")
    free_addresses: int = 0


class SecurityGroupStatus(_Model):
    """A selected security group."""

    id: str
    name: str = ""


class ImageStatus(_Model):
    """A selected image. Its variant (standard, nvidia, neuron or any) says which machines it suits."""

    id: str
    name: str = ""
    architecture: str = ""
    variant: str = ""


class EC2NodeClassStatus(_Model):
    """What the selectors found. The controller adds the conditions."""

    subnets: list[SubnetStatus] = []
    security_groups: list[SecurityGroupStatus] = []
    amis: list[ImageStatus] = []
    instance_profile: str | None = None


CONDITIONS = (
    "ValidationSucceeded",
    "SubnetsReady",
    "SecurityGroupsReady",
    "AMIsReady",
    "InstanceProfileReady",
)
"""The conditions that a `Fault` can name."""
