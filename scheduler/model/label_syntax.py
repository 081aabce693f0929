"""What Kubernetes takes as a label's key and value. A taint's are the same."""

import re

NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
KEY = rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{NAME}"
is_label_key = re.compile(KEY).fullmatch
is_label_value = re.compile(f"({NAME})?").fullmatch


def label_key(text: str) -> str:
    """Raises ValueError."""
    if not is_label_key(text):
        raise ValueError(f"{text!r} is not a name like team or example.com/team")
    return text


def label_value(text: str) -> str:
    """Raises ValueError."""
    if not is_label_value(text):
        raise ValueError(f"{text!r} is not a label value: at most 63 letters, digits, '-', '_' and '.'")
    return text
