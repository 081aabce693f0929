"""Reading the knobs."""

import pytest

from cloud.simulated.settings import Settings, matches, read_settings, settings_manifests


def test_settings_survive_the_config_map():
    settings = Settings(boot_seconds=0.5, no_capacity=("*/*/spot",), memory_factor={"m5.*": 0.9})
    assert read_settings(settings_manifests(settings)[1]) == settings


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("bootSeconds", "soon"),
        ("bootSeconds", "-1"),
        ("bootSeconds", ".nan"),
        ("bootSeconds", ""),
        ("noCapacity", "[*"),
        ("bootSecs", "1"),
    ],
)
def test_a_bad_value_is_named_and_the_rest_are_kept(caplog, key, text):
    assert read_settings({"data": {key: text, "jobSeconds": "7\r\n"}}) == Settings(job_seconds=7)
    assert f"data.{key} is ignored" in caplog.text


def test_patterns_may_stop_early():
    offering = ("m5.large", "us-east-1a", "spot")
    found = [matches([each], offering) for each in ("*", "m5.*/us-east-1a", "*/*/spot", "*/us-east-1b", "m5")]
    assert found == [True, True, True, False, False]
