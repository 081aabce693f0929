"""Waits until a cloud's machines, the NodeClaims and the Nodes match one to one."""

from collections.abc import Callable

from kubestow.dev.sandbox.api import Api, Object, wait_until


def claimed_instances(api: Api) -> list[str]:
    """The sorted provider IDs of the claims. One that is not Ready, or is being deleted, matches nothing."""
    claims = api.list("nodeclaims")
    return sorted(each["status"]["providerID"] if _is_settled(each) else "unsettled" for each in claims)


def wait_for_match(census: Callable[[], dict[str, list[str]]], count: int, timeout: float) -> list[str]:
    """Until all lists of the census are the same, and this long. Returns that list."""
    seen: dict[str, list[str]] = {}

    def matches() -> bool:
        seen.update(census())
        return len(seen["claims"]) == count and all(each == seen["claims"] for each in seen.values())

    try:
        wait_until(matches, timeout=timeout)
    except TimeoutError:
        raise AssertionError(f"Wanted {count} of each, but found {seen}") from None
    return seen["claims"]


def _is_settled(claim: Object) -> bool:
    return claim.get("status", {}).get("phase") == "Ready" and "deletionTimestamp" not in claim["metadata"]
