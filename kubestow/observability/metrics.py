"""The controller's Prometheus metrics. Those named scheduler_* mean what kube-scheduler's do."""

from functools import cache
from typing import Any

from prometheus_client import Counter, Gauge, Histogram


def _doubling(start: float, count: int) -> list[float]:
    return [start * 2**step for step in range(count)]


ATTEMPTS = Counter("scheduler_schedule_attempts", "Attempts to schedule pods.", ["profile", "result"])
ATTEMPT_SECONDS = Histogram(
    "scheduler_scheduling_attempt_duration_seconds",
    "Time of one attempt, binding included.",
    ["profile", "result"],
    buckets=_doubling(0.001, 15),
)
ALGORITHM_SECONDS = Histogram(
    "scheduler_scheduling_algorithm_duration_seconds", "Time to choose a node.", buckets=_doubling(0.001, 15)
)
STAGE_SECONDS = Histogram(
    "scheduler_framework_extension_point_duration_seconds",
    "Time of one stage of an attempt. Filter includes scoring.",
    ["extension_point", "status", "profile"],
    buckets=_doubling(0.0001, 12),
)
POD_SECONDS = Histogram(
    "scheduler_pod_scheduling_sli_duration_seconds",
    "Time from entering the queue to being bound.",
    ["attempts"],
    buckets=_doubling(0.01, 20),
)
POD_ATTEMPTS = Histogram(
    "scheduler_pod_scheduling_attempts", "Attempts that a bound pod took.", buckets=_doubling(1, 5)
)
PENDING = Gauge("scheduler_pending_pods", "Pods without a node, by where they wait.", ["queue"])
INCOMING = Counter("scheduler_queue_incoming_pods", "Pods added to a queue, by cause.", ["queue", "event"])
PREEMPTIONS = Counter("scheduler_preemption_attempts", "Searches for victims.")
VICTIMS = Histogram("scheduler_preemption_victims", "Victims of one preemption.", buckets=_doubling(1, 7))

DIVERGENCE = Counter(
    "kubestow_plan_divergence", "Plans that could not be carried out as they were made.", ["reason"]
)
RESERVED = Gauge("kubestow_reserved_pods", "Pods for which room is reserved.")
PLAN_SECONDS = Histogram("kubestow_plan_duration_seconds", "Time of one plan.", buckets=_doubling(0.05, 12))
PLAN_REPAIRS = Counter("kubestow_plan_repairs", "Placements that the rules refused when a plan was replayed.")
PLAN_COST = Gauge("kubestow_plan_hourly_cost_dollars", "Price of what the last plan launched.")
PLAN_BOUND = Gauge("kubestow_plan_lower_bound_dollars", "Proven bound of the last plan; NaN if it had none.")
PLANNER_RESTARTS = Counter(
    "kubestow_planner_restarts", "Planner processes that crashed or hung.", ["planner"]
)

LAUNCHES = Counter("kubestow_launches", "Launch attempts.", ["nodepool", "result"])
TERMINATIONS = Counter("kubestow_terminations", "Nodes that were terminated.", ["nodepool"])
INTERRUPTIONS = Counter("kubestow_interruptions", "Nodes that were removed on the cloud's notice.", ["kind"])
COLLECTIONS = Counter("kubestow_collections", "Passes of garbage collection that had a whole listing.")
COLLECTED = Counter("kubestow_collected", "Instances, claims and nodes removed, and adoptions.", ["kind"])
IN_DOUBT = Gauge(
    "kubestow_instances_in_doubt", "Instances of this cluster's name that may be another's.", ["reason"]
)
UNTAGGED = Gauge("kubestow_instances_untagged", "This cluster's instances that could not be given its UID.")
BRAKED = Gauge("kubestow_collection_braked", "Removals that wait for an operator's approval.", ["reason"])
WITHOUT_POOL = Gauge("kubestow_nodes_waiting_for_pool", "Nodes whose pool has not returned with its CRD.")
PURPOSES = Counter(
    "kubestow_purposes", "Launches and replacements, by how they ended.", ["purpose", "result"]
)
BACKOFFS = Gauge("kubestow_backoffs", "Backoffs in force.", ["nodepool", "purpose"])
UNREPAIRED = Gauge("kubestow_repair_blocked", "Whether a pool has broken nodes that stay.", ["nodepool"])
NODES = Gauge("kubestow_nodes", "Nodes that a pool owns.", ["nodepool"])
HOURLY_COST = Gauge("kubestow_hourly_cost_dollars", "Price of a pool's nodes.", ["nodepool"])
HOURLY_UNITS = Gauge(
    "kubestow_hourly_cost_units", "Cost units of a pool's nodes, if the catalog has no prices.", ["nodepool"]
)
CATALOG_AGE = Gauge("kubestow_catalog_age_seconds", "Age of the oldest price; NaN if it is unknown.")

EVICTIONS = Counter("kubestow_evictions", "Pods that were evicted.")
DRIFTED = Gauge(
    "kubestow_drifted_nodes", "Drifted and expired nodes, by what blocks them.", ["nodepool", "blocker"]
)
REPACKS = Counter(
    "kubestow_repacks", "Repacks and evacuations that were begun, by how they ended.", ["outcome"]
)
REPACK_SAVINGS = Counter(
    "kubestow_repack_savings_dollars_per_hour", "Hourly savings of moves when they were made."
)
REPACK_SECONDS = Histogram(
    "kubestow_repack_search_duration_seconds", "Time of one search.", buckets=_doubling(0.1, 12)
)
CLUSTER_BOUND = Gauge(
    "kubestow_cluster_lower_bound_dollars", "Proven least hourly price of the pools' pods; NaN if none."
)
PLAN_BOUND.set(float("nan"))
CLUSTER_BOUND.set(float("nan"))

# Gauges, because a saving can be negative, and an instance that ended unseen is refunded.
LEDGER_DOLLARS = Gauge("kubestow_ledger_dollars", "The cost ledger's totals since it began.", ["figure"])
NAMESPACE_DOLLARS = Gauge(
    "kubestow_namespace_cost_dollars", "What a namespace's pods cost.", ["workload_namespace", "period"]
)
WORKLOAD_DOLLARS = Gauge(
    "kubestow_workload_cost_dollars",
    "What the most expensive workloads cost.",
    ["workload_namespace", "kind", "workload", "period"],
)
IDLE_DOLLARS = Gauge("kubestow_idle_cost_dollars", "What no bound pod requests.", ["state", "period"])
UNPRICED = Gauge("kubestow_ledger_unpriced", "What is left out because its price is unknown.", ["unit"])
LEDGER = (LEDGER_DOLLARS, NAMESPACE_DOLLARS, WORKLOAD_DOLLARS, IDLE_DOLLARS, UNPRICED)

LEADER = Gauge("kubestow_leader", "Whether this instance holds a lease.", ["lease"])
ELECTED = Gauge(
    "leader_election_master_status", "Whether this instance holds a lease, by its name.", ["name"]
)
ADMISSIONS = Counter("kubestow_admissions", "Pods that the webhook has taken over, or left.", ["result"])
BAD_OBJECTS = Counter("kubestow_unreadable_objects", "Objects that could not be decoded.", ["kind"])
ERRORS = Counter("kubestow_errors", "Steps that failed and will be tried again.", ["loop"])


def count_attempt(profile: str, result: str, seconds: float) -> None:
    series(ATTEMPTS, profile, result).inc()
    series(ATTEMPT_SECONDS, profile, result).observe(seconds)


def time_stage(point: str, status: str, profile: str, seconds: float) -> None:
    series(STAGE_SECONDS, point, status, profile).observe(seconds)


@cache
def series(metric: Counter | Histogram, *labels: str) -> Any:
    """`metric.labels`, for what runs once a pod: that call costs as much as the measurement."""
    return metric.labels(*labels)
