import base64
import json

import pytest

from kubestow.webhook.review import answer


def patch_for(spec=None, metadata=None, **request):
    pod = {"metadata": metadata or {}, "spec": {"schedulerName": "default-scheduler", **(spec or {})}}
    asked = {
        "uid": "1",
        "kind": {"kind": "Pod"},
        "operation": "CREATE",
        "namespace": "shop",
        "object": pod,
        **request,
    }
    response = answer(json.dumps({"request": asked}).encode(), "kubestow", frozenset({"kube-system"}))[
        "response"
    ]
    assert (response["uid"], response["allowed"]) == ("1", True)
    return json.loads(base64.b64decode(response["patch"])) if "patch" in response else None


def test_a_pod_of_the_default_scheduler_is_handed_over():
    assert patch_for() == [{"op": "add", "path": "/spec/schedulerName", "value": "kubestow"}]


@pytest.mark.parametrize(
    "given",
    [
        {"namespace": "kube-system"},
        {"operation": "UPDATE"},
        {"object": "nonsense"},
        {"spec": {"schedulerName": "volcano"}},
        {"spec": {"nodeName": "a"}},
        {"spec": {"resourceClaims": [{"name": "gpu"}]}},
        {"metadata": {"labels": {"kubestow.io/keep-scheduler": ""}}},
    ],
)
def test_any_other_pod_is_allowed_as_it_is(given):
    assert patch_for(**given) is None


def test_a_body_that_is_no_review_is_an_error():
    with pytest.raises(ValueError, match="not an AdmissionReview"):
        answer(b"{}", "kubestow", frozenset())
