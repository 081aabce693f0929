"""Keeps pods off the pools that have failed them, and launches elsewhere than where nodes have failed."""

from dataclasses import replace
from functools import partial

import numpy as np

from autoscaler.backoff import Backoff, Purpose, family_of, pods_like
from autoscaler.disruption.health import failing_zones
from autoscaler.provisioning.problem.builder import ProblemBuilder
from cloud.offerings import Offering
from scheduler.state.arrays import Mask


def state(builder: ProblemBuilder) -> None:
    backoffs = builder.cluster.all(Backoff).values()
    _keep_off_pools(builder, [each for each in backoffs if each.purpose is Purpose.PODS])
    zones = {each.subject for each in backoffs if each.purpose is Purpose.ZONE}
    zones |= failing_zones(builder.cluster)
    types = {(each.pool, each.subject) for each in backoffs if each.purpose is Purpose.TYPE}
    if (zones or types) and not builder.depth:
        _avoid(builder, zones, types)


def _keep_off_pools(builder: ProblemBuilder, backoffs: list[Backoff]) -> None:
    node_templates, pools = builder.candidates.node_templates, dict[str, list[str]]()
    for each in backoffs:
        if each.pool in node_templates.pools:
            pools.setdefault(each.subject, []).append(each.pool)
    for group, batch in enumerate(builder.batches) if pools else ():
        subjects = set(map(pods_like, batch.pods if batch.cycle.pod.claims else batch.pods[:1]))
        for pool in {pool for subject in subjects for pool in pools.get(subject, ())}:
            builder.restrict([group], ~builder.candidates.of_templates(node_templates.of_pool(pool)))
            builder.tighten()


def _avoid(builder: ProblemBuilder, zones: set[str], types: set[tuple[str, str]]) -> None:
    """A pod that finds no other place gets a later round, in which nothing is avoided."""
    candidates, templates = builder.candidates, builder.candidates.node_templates
    of_type = np.zeros(len(templates), np.bool_)
    for pool, subject in types:
        if pool in templates.pools:
            of_type |= templates.of_pool(pool) & templates.of_offerings(partial(_is_of, subject))
    bad_type = candidates.of_templates(of_type)
    bad_zone = candidates.of_templates(
        templates.of_offerings(lambda o: o.zone in zones or o.zone_label in zones)
    )

    def avoidable(choice: Mask) -> Mask | None:
        possible = (each for each in (bad_zone | bad_type, bad_zone, bad_type) if (choice & ~each).any())
        return next((each if (choice & each).any() else None for each in possible), None)

    for group in builder.groups:
        if (avoided := avoidable(builder.fitting(group) & candidates.is_new)) is not None:
            builder.withhold(group, avoided)
    for number, minimum in enumerate(builder.minimums):
        if (avoided := avoidable(minimum.kinds)) is not None:
            builder.minimums[number] = replace(minimum, kinds=minimum.kinds & ~avoided)
            builder.tighten()


def _is_of(type_or_family: str, offering: Offering) -> bool:
    return type_or_family in (offering.instance_type.name, family_of(offering.instance_type.name))
