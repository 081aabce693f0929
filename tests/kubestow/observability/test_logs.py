import json
import logging
import subprocess
import sys

import pytest

from kubestow.observability.logs import JsonFormatter, TextFormatter, configure_logging

PROGRAM = """
import logging
from kubestow.observability.logs import configure_logging

configure_logging("debug")
logging.getLogger("botocore.auth").debug("a signature")
try:
    1 / 0
except ZeroDivisionError:
    logging.getLogger("kubestow.x").exception("Lost %s", "a\\nb", extra={"node": "n1", "level": 3})
"""


def test_a_record_is_one_json_line_with_its_fields_and_libraries_stay_quiet():
    [line] = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True).stderr.splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["message"], entry["node"], entry["level_"]) == (
        "error",
        "Lost a\nb",
        "n1",
        3,
    )
    assert "ZeroDivisionError" in entry["exception"]


def test_a_value_that_json_cannot_hold_is_written_as_text():
    record = logging.makeLogRecord({"msg": "Planned", "bound": float("inf")})
    assert json.loads(JsonFormatter().format(record))["bound"] == "inf"


def test_text_cannot_forge_a_line_or_move_the_cursor():
    record = logging.makeLogRecord({"msg": "a\nb", "pod": "\x1b[2J"})
    assert TextFormatter().format(record).endswith(r"a\nb pod=\x1b[2J")


def test_an_unknown_level_is_named():
    with pytest.raises(ValueError, match="'loud' is not a log level"):
        configure_logging("loud")
