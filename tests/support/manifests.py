"""Small builders of Kubernetes objects as people write them, and ways to feed them to the product."""

import json

import pytest
import yaml

from kubestow.cli.main import main


def container(cpu="100m", memory=None, name="main", **more):
    requests = {key: value for key, value in {"cpu": cpu, "memory": memory}.items() if value is not None}
    return {"name": name, "image": "example.test/app:1", "resources": {"requests": requests}, **more}


def pod_spec(cpu="100m", memory=None, **more):
    return {"containers": [container(cpu, memory)], **more}


def manifest(kind, name, api_version="v1", metadata=None, **parts):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **parts}


def pod(name="solo", metadata=None, status=None, **spec):
    return manifest(
        "Pod", name, metadata=metadata, spec=pod_spec(**spec), **({"status": status} if status else {})
    )


def workload(kind, name, replicas=None, more=None, metadata=None, **spec):
    """`more` goes into the workload's spec, and other keywords into the pod's."""
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**spec)}
    given = {"template": template, **({} if replicas is None else {"replicas": replicas}), **(more or {})}
    if kind != "Job":
        given["selector"] = {"matchLabels": {"app": name}}
    return manifest(kind, name, "batch/v1" if kind == "Job" else "apps/v1", metadata, spec=given)


def deployment(name="web", replicas=1, **spec):
    return workload("Deployment", name, replicas, **spec)


def node(name, cpu="4", memory="16Gi", labels=None, **spec):
    room = {"cpu": cpu, "memory": memory, "pods": "110"}
    status = {"capacity": room, "allocatable": room}
    return manifest("Node", name, metadata={"labels": labels or {}}, spec=spec, status=status)


def node_pool(name="general", api_version="kubestow.io/v1alpha1", template=None, **spec):
    return manifest("NodePool", name, api_version, spec={"template": {"spec": template or {}}, **spec})


def owned_by(kind, name, **metadata):
    reference = {
        "apiVersion": "apps/v1",
        "kind": kind,
        "name": name,
        "uid": f"uid-{name}",
        "controller": True,
    }
    return {"uid": "stored", "ownerReferences": [reference], **metadata}


def raw(given):
    return json.dumps(given).encode()


def written(folder, *objects, name="input.yaml"):
    path = folder / name
    path.write_text(yaml.safe_dump_all(objects, sort_keys=False))
    return str(path)


def run(capsys, *arguments):
    """Runs the command line in this process, and gives its exit status, output and errors."""
    with pytest.raises(SystemExit) as ending:
        main([str(each) for each in arguments])
    captured = capsys.readouterr()
    return ending.value.code or 0, captured.out, captured.err
