"""Holds a conversation in one llm-sandbox session: a job on standard input, replies on standard output."""

import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes import client, config
from llm_sandbox import InteractiveSandboxSession, SandboxBackend, SandboxSession

FOLDER = "/sandbox"
TIMEOUT_SECONDS = 100
SIGNATURES = {".png": b"\x89PNG", ".docx": b"PK"}


@dataclass(frozen=True)
class Job:
    manifest: dict[str, Any]
    script: dict[str, Any]
    csv: str
    pause: int
    interactive: bool


def run(session: Any, code: str) -> str:
    result = session.run(code, timeout=TIMEOUT_SECONDS)
    if result.exit_code != 0:
        raise RuntimeError(f"a program failed: {result}")
    return str(result.stdout)


def time_call(session: Any, code: str, makes: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        stdout = run(session, code)
        if makes:
            fetched = Path(folder, makes)
            session.copy_from_runtime(f"{FOLDER}/{makes}", str(fetched))
            if not fetched.read_bytes().startswith(SIGNATURES[fetched.suffix]):
                raise RuntimeError(f"{makes} did not come back")
        return {"ms": (time.perf_counter() - start) * 1000, "stdout": stdout}


def hold(job: Job) -> list[dict[str, Any]]:
    """Opening the session and copying the files in are not timed."""
    config.load_kube_config()
    kind = InteractiveSandboxSession if job.interactive else SandboxSession
    with kind(
        lang="python",
        backend=SandboxBackend.KUBERNETES,
        client=client.CoreV1Api(),
        pod_manifest=job.manifest,
        kube_namespace=job.manifest["metadata"]["namespace"],
        skip_environment_setup=True,
    ) as session:
        if job.script["upload"]:
            session.copy_to_runtime(job.csv, f"{FOLDER}/{job.script['upload']}")
        if job.script["setup"]:
            run(session, job.script["setup"])
        replies = []
        for call in job.script["calls"]:
            time.sleep(job.pause)
            replies.append(time_call(session, call["code"], call["makes"]))
        return replies


if __name__ == "__main__":
    print(json.dumps(hold(Job(**json.load(sys.stdin)))))
