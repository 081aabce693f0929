"""What the members of a gang that must wait are told."""

from scheduler.gangs.groups import PodGroup


def too_few_members(group: PodGroup) -> str:
    return f"Its gang {group.key} has fewer than the {group.min_member} pods that minMember asks for."


def no_room_together(group: PodGroup) -> str:
    where = f" in one {group.topology_key}" if group.topology_key else ""
    return f"There is no room for {group.min_member} pods of its gang {group.key} at once{where}."
