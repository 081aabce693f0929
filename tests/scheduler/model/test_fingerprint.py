"""The pod fingerprint must equal the one that other publishers compute."""

from scheduler.model.fingerprint import pod_fingerprint


def test_known_value_in_any_order():
    pods = [("default", "a"), ("default", "b")]
    assert pod_fingerprint(pods) == pod_fingerprint(reversed(pods)) == "pfp0v001dced628646ab6893"
