import pytest
import yaml

from autoscaler.api.base import InvalidResource
from autoscaler.api.read import read_pool
from kubestow.cli.main import main
from kubestow.install.crds import definition_files, definitions
from tests.support.live import CRDS


def test_the_files_match_the_models():
    stored = {path.name: path.read_text() for path in CRDS.glob("*.yaml")}
    assert stored == definition_files(), "run: kubestow crds --write deploy/crds"


def test_the_command_prints_every_definition(capsys):
    with pytest.raises(SystemExit) as ended:
        main(["crds"])
    assert not ended.value.code
    assert list(yaml.safe_load_all(capsys.readouterr().out)) == definitions()


def test_a_misspelt_field_survives_the_api_server_and_is_refused_by_name(sandbox, tmp_path):
    sandbox.kubectl("apply", "-f", str(CRDS))
    sandbox.kubectl("wait", "--for=condition=Established", "--timeout=120s", "-f", str(CRDS))
    spec = {"limits": {"cpu": 0.5, "memory": "1Gi"}, "template": {"spec": {"taint": [{"key": "gpu"}]}}}
    pool = {"apiVersion": "kubestow.io/v1alpha1", "kind": "NodePool", "metadata": {"name": "misspelt"}}
    (tmp_path / "pool.yaml").write_text(yaml.safe_dump(pool | {"spec": spec}))
    sandbox.kubectl("apply", "-f", str(tmp_path / "pool.yaml"))
    try:
        stored = yaml.safe_load(sandbox.kubectl("get", "nodepools.kubestow.io", "misspelt", "-o", "yaml"))
        assert "COST/H" in sandbox.kubectl("get", "nodepools.kubestow.io")
    finally:
        sandbox.kubectl("delete", "nodepools.kubestow.io", "misspelt")
    assert stored["spec"] == spec
    with pytest.raises(
        InvalidResource, match=r"spec.template.spec.taint: unknown field; did you mean taints"
    ):
        read_pool(stored)
