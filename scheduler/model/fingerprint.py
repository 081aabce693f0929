"""The fingerprint by which a NodeResourceTopology says which pods it reflects."""

from collections.abc import Iterable

from xxhash import xxh64_hexdigest, xxh64_intdigest

FINGERPRINT_PREFIX = "pfp0v001"


def pod_fingerprint(pods: Iterable[tuple[str, str]]) -> str:
    """Of pods given as (namespace, name), in any order."""
    hashes = sorted(xxh64_intdigest(name.encode(), xxh64_intdigest(space.encode())) for space, name in pods)
    return FINGERPRINT_PREFIX + xxh64_hexdigest(b"".join(each.to_bytes(8, "little") for each in hashes))
