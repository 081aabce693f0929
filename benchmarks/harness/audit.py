"""The API server's audit log as a stopwatch.

A watch would cost the server more beside one scheduler than beside the other, since watchers with one
encoding share the work.
"""

import json
from datetime import datetime
from pathlib import Path


class Audit:
    """Times are Unix seconds, of the successful writes since `reset`."""

    def __init__(self, folder: Path, *, with_pods: bool) -> None:
        self._log, policy = folder / "audit.log", folder / "audit-policy.json"
        resources = [
            {"group": "", "resources": ["pods/binding", "events", *(["pods"] if with_pods else [])]},
            {"group": "events.k8s.io", "resources": ["events"]},
        ]
        rule = {"level": "Metadata", "verbs": ["create"], "namespaces": ["default"], "resources": resources}
        kind = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}
        policy.write_text(json.dumps({**kind, "omitStages": ["RequestReceived"], "rules": [rule]}))
        self._log.touch()
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._log}"]
        self.reset()

    def reset(self) -> None:
        self._offset = self._log.stat().st_size
        self.created: dict[str, float] = {}
        self.bound: dict[str, float] = {}
        self.events: list[float] = []

    def catch_up(self) -> None:
        with self._log.open("rb") as log:
            log.seek(self._offset)
            *lines, unfinished = log.read().split(b"\n")
            self._offset = log.tell() - len(unfinished)
        for entry in map(json.loads, lines):
            if entry["responseStatus"]["code"] >= 300:
                continue
            target, done = entry["objectRef"], datetime.fromisoformat(entry["stageTimestamp"]).timestamp()
            if target["resource"] == "events":
                self.events.append(done)
            elif target.get("subresource"):
                self.bound[target["name"]] = done
            else:
                self.created[target["name"]] = datetime.fromisoformat(
                    entry["requestReceivedTimestamp"]
                ).timestamp()
