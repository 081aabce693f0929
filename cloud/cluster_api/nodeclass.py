"""The ClusterAPINodeClass: which MachineDeployments a pool may launch from."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from cloud.cluster_api.instance_type import GroupSelection
from cloud.node_settings import NodeSettings
from cloud.plugin import NodeClassType
from scheduler.model.label_syntax import label_key, label_value
from scheduler.model.selectors import equal_to, requirement

KIND = "ClusterAPINodeClass"
VALID, MANAGEMENT, GROUPS = "ValidationSucceeded", "ManagementClusterReady", "MachineDeploymentsReady"

_Key = Annotated[str, AfterValidator(label_key)]
_Value = Annotated[str, AfterValidator(label_value)]


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, use_attribute_docstrings=True
    )


class LabelExpression(_Part):
    key: _Key
    """A label of the MachineDeployment."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is tested."""
    values: list[_Value] = []
    """At least one for In and NotIn, and none otherwise."""

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} takes {'no values' if self.values else 'at least one value'}")
        return self


class DeploymentSelector(_Part):
    match_labels: dict[_Key, _Value] = {}
    """Labels that it must have."""
    match_expressions: list[LabelExpression] = []
    """Tests that its labels must all pass."""


class ClusterAPINodeClassSpec(_Part):
    machine_deployment_selector: DeploymentSelector | None = None
    """Selects among the cluster's MachineDeployments. If unset, those with Cluster Autoscaler's max-size."""

    def selection(self) -> GroupSelection:
        if (given := self.machine_deployment_selector) is None:
            return GroupSelection()
        tests = (requirement(each.key, each.operator, each.values) for each in given.match_expressions)
        return GroupSelection(selector=(*equal_to(given.match_labels), *tests))


class MachineDeploymentStatus(_Part):
    name: str
    """A selected MachineDeployment."""
    failure_domains: list[str] = []
    """Where it launches."""
    max_machines: int | None = None
    """Its maximum size, less its own replicas. Unset if it has no maximum."""
    problem: str | None = None
    """Why nothing is launched from it."""


class ClusterAPINodeClassStatus(_Part):
    """What the selector found, and whether nodes can be launched."""

    machine_deployments: list[MachineDeploymentStatus] = Field(default=[])


def _offline_settings(name: str, spec: Mapping[str, Any], status: Mapping[str, Any]) -> NodeSettings:
    return NodeSettings(type_selection=ClusterAPINodeClassSpec.model_validate(spec).selection())


def _anonymous_spec(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A history holds labels anyway."""
    try:
        return ClusterAPINodeClassSpec.model_validate(spec).model_dump(by_alias=True, exclude_none=True)
    except ValueError:
        return {}


CLUSTER_API_NODE_CLASS = NodeClassType(
    kind=KIND,
    description="Which of Cluster API's MachineDeployments a pool's nodes are made from.",
    spec=ClusterAPINodeClassSpec,
    status=ClusterAPINodeClassStatus,
    conditions=(VALID, MANAGEMENT, GROUPS),
    wide_columns=(("Unused", ".status.machineDeployments[?(@.problem)].name"),),
    offline_settings=_offline_settings,
    anonymous_spec=_anonymous_spec,
)
