"""Times llm-sandbox for the benchmark: a job as JSON on standard input, milliseconds on standard output."""

import copy
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes import client, config
from llm_sandbox import SandboxBackend, SandboxSession
from llm_sandbox.pool import PoolConfig, create_pool_manager

PATIENCE_SECONDS = 90


@dataclass(frozen=True)
class Job:
    manifest: dict[str, Any]
    pooled: bool
    code: str
    image: str | None
    count: int

    @property
    def namespace(self) -> str:
        return str(self.manifest["metadata"]["namespace"])


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_SECONDS} s until {what}")
        time.sleep(0.2)


def time_one_run(job: Job, api: client.CoreV1Api, options: dict[str, Any]) -> float:
    """Starts on a node at rest, as our own calls do, and stops the clock before the session closes."""
    wait_until(
        "no Pod is starting or being removed",
        lambda: all(
            pod.status.phase == "Running" and not pod.metadata.deletion_timestamp
            for pod in api.list_namespaced_pod(job.namespace).items
        ),
    )
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with SandboxSession(lang="python", **options) as session:
            result = session.run(job.code)
            if result.exit_code != 0 or result.stdout != "1\n":
                raise RuntimeError(f"the program did not print 1: {result}")
            # Its sessions for plots do more than this: they also search for the files.
            if job.image:
                session.copy_from_runtime(f"/sandbox/{job.image}", f"{folder}/{job.image}")
            took = time.perf_counter() - start
        if job.image and not Path(folder, job.image).read_bytes().startswith(b"\x89PNG"):
            raise RuntimeError("no image came back")
    return took * 1000


def measure(job: Job) -> list[float]:
    config.load_kube_config()
    api = client.CoreV1Api()
    shared = {
        "backend": SandboxBackend.KUBERNETES,
        "client": api,
        "pod_manifest": copy.deepcopy(job.manifest),
        "skip_environment_setup": True,
    }
    if not job.pooled:
        return [time_one_run(job, api, {**shared, "kube_namespace": job.namespace}) for _ in range(job.count)]

    # Closing a session refills the pool before it returns, so one Pod is always waiting.
    sizes = PoolConfig(min_pool_size=1, max_pool_size=2, max_container_uses=1)
    pool = create_pool_manager(config=sizes, lang="python", namespace=job.namespace, **shared)
    try:
        wait_until("the pool is full", lambda: bool(pool.get_stats()["state_counts"]["idle"]))
        return [time_one_run(job, api, {"pool": pool}) for _ in range(job.count)]
    finally:
        pool.close()


if __name__ == "__main__":
    print(json.dumps(measure(Job(**json.load(sys.stdin)))))
