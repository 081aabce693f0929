"""The real command line, in a process that sends itself SIGKILL at the moment named in a file.

The file is read at every call, so a running controller can be armed. It is removed just before the kill.
"""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.crashes.moments import Moment
from benchmarks.harness.cluster_api.manifests import NAMESPACE
from cloud.aws.api import AwsApi
from kubestow.cli.main import main
from kubestow.kube.http.transport import Request, Transport


class Trigger:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._passed: Counter[Moment] = Counter()

    def reach(self, call: str, *, after: bool) -> None:
        try:
            armed = Moment(**json.loads(self._file.read_text()))
        except FileNotFoundError:
            return
        if (call, after) == (armed.call, armed.after):
            self._passed[armed] += 1
            if self._passed[armed] == armed.occurrence:
                self._file.unlink()
                os.kill(os.getpid(), signal.SIGKILL)


def name_of(request: Request) -> str:
    """One of the calls in `moments`, or nothing."""
    path = request.path.partition("?")[0]
    if request.method != "GET" and (rest := path.partition(f"/namespaces/{NAMESPACE}/")[2]):
        return f"{request.method} {rest.partition('/')[0]}"
    kind = "claim" if "/nodeclaims" in path else "node" if path.startswith("/api/v1/nodes/") else ""
    if path.endswith(("/binding", "/eviction")):
        return "bind pod" if path.endswith("/binding") else "evict pod"
    if not kind or request.method == "GET":
        return ""
    if request.method != "PATCH":
        return f"{'create' if request.method == 'POST' else 'delete'} {kind}"
    patch = json.loads(request.body)
    if isinstance(patch, list):
        return f"write {patch[-1]['value'].get('phase', 'spec')}"
    if not (labels := patch["metadata"].get("labels")):
        return f"release {kind}"
    return "label node" if "kubestow.io/nodeclaim" in labels else "taint node"


def watch_calls(trigger: Trigger) -> None:
    fetch, send = Transport.fetch, AwsApi._send

    async def watched_fetch(self: Transport, request: Request) -> bytes:
        trigger.reach(call := name_of(request), after=False)
        reply = await fetch(self, request)
        trigger.reach(call, after=True)
        return reply

    def watched_send(self: AwsApi, action: str, params: Any) -> Any:
        trigger.reach(action, after=False)
        reply = send(self, action, params)
        trigger.reach(action, after=True)
        return reply

    Transport.fetch, AwsApi._send = watched_fetch, watched_send  # type: ignore[method-assign]


if __name__ == "__main__":
    watch_calls(Trigger(Path(sys.argv[1])))
    main(sys.argv[2:])
