"""What a check answers. `kubestow doctor` lists a cloud's findings beside its own."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "error"]


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    subject: str
    message: str
    remedy: str = ""
