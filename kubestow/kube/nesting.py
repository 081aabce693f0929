"""Decodes JSON that is nested more deeply than Python can follow.

The API server accepts 10,000 levels, in any pod's `managedFields` for one. Left alone, a single such
object would make its whole list unreadable.
"""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")

_MAX_DEPTH = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def decode_pruning(decode: Callable[[bytes | msgspec.Raw], T], data: bytes | msgspec.Raw) -> T:
    """`decode(data)`, tried again without the deepest values if it runs out of stack."""
    try:
        return decode(data)
    except RecursionError:
        return decode(prune(bytes(data), _MAX_DEPTH))


def prune(data: bytes, max_depth: int) -> bytes:
    """The JSON with null in place of every object or array that lies deeper than `max_depth`."""
    kept, resume_at, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[0] in b"{[":
            depth += 1
            if depth == max_depth + 1:
                kept += [data[resume_at : token.start()], b"null"]
        elif token[0] in b"}]":
            if depth == max_depth + 1:
                resume_at = token.end()
            depth -= 1
    return b"".join([*kept, data[resume_at:]])
