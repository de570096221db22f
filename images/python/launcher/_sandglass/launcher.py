"""Warms up, waits for the job, and runs it."""

import gc
import os
import sys

from . import ending, output, program, protocol, pyplot_hook, variables

# Read once, when the interpreter or a preloaded library starts.
_START_UP_SETTINGS = (
    *("PYTHON", "LD_", "LANG", "LC_", "TZ", "HOME", "TMPDIR", "XDG_"),
    *("OMP_", "OPENBLAS_", "NPY_", "NUMPY_", "PANDAS_", "ARROW_", "MPL", "MATPLOTLIB"),
)


def main() -> None:
    """Takes `--data` to preload the data libraries, or `--restarted` when the job is already in place."""
    restarted = "--restarted" in sys.argv
    protocol.hide_events()
    pyplot_hook.install()
    preloaded: set[str] = set()
    if not restarted:
        _limit_cpus()
        if "--data" in sys.argv:
            preloaded = _preload()
        _rehearse()
    output.install()
    # Collections and the ending then look only at what the program made.
    gc.freeze()
    pid = os.getpid()
    if not restarted:
        protocol.wait_for_job()

    job = protocol.Job(protocol.read(protocol.JOB))
    if not restarted and not job.in_session:
        protocol.close_wake()
    os.environ.update(job.environment)
    if not restarted and _needs_new_interpreter(job, preloaded):
        protocol.pass_events_on()
        os.execv(sys.executable, [sys.executable, sys.argv[0], "--restarted"])
    if job.in_session:
        from . import session

        session.serve(job)
    ending.finish(_run(job), pid)


def _run(job: protocol.Job) -> int:
    try:
        given = variables.load(job.variables) if job.variables else {}
    except protocol.RejectedError as error:
        protocol.send(f"rejected {error}")
        return 1
    code = program.parse(protocol.read(job.entry), job.entry)
    if code is None:
        return 1
    if job.check_only:
        return 0
    return program.run(code, program.become_main(job.entry, given))


def _limit_cpus() -> None:
    """The node's processors show through gVisor, and a worker for each would exhaust the sandbox."""
    cpus = os.environ["SANDGLASS_CPUS"]
    for name in ("PYTHON_CPU_COUNT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, cpus)
    # PYTHON_CPU_COUNT does this for child interpreters, but comes too late for this one.
    count = int(os.environ["PYTHON_CPU_COUNT"])
    os.cpu_count = os.process_cpu_count = lambda: count


def _preload() -> set[str]:
    """Loads the data libraries, and returns the top-level modules that came with them."""
    before = set(sys.modules)
    # Imports make little garbage, and looking for it is a tenth of their time.
    gc.disable()
    from . import data_libraries

    data_libraries.exercise()
    gc.enable()
    return {name for name in sys.modules.keys() - before if "." not in name}


def _rehearse() -> None:
    """Takes a small program down the same path, since a first touch of any page is dear under gVisor."""
    protocol.Job(b"mode=run\0entry=main.py\0env=A=b\0")
    protocol.read(__file__)
    os.environ.update(LANG=os.environ["LANG"])
    source = b"def f(n):\n    return [f'{i}' for i in range(n)]\nif f(2): print(1, 'warming up')\n"
    code = program.parse(source, "main.py")
    if code is not None:
        program.run(code, {})


def _needs_new_interpreter(job: protocol.Job, preloaded: set[str]) -> bool:
    """Whether the job would have changed something that this interpreter has already done."""
    if any(name.startswith(_START_UP_SETTINGS) for name in job.environment):
        return True
    if not preloaded:
        return False
    folder = os.path.dirname(job.entry)
    return any(
        name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py")
        for name in os.listdir(folder)
        if name.removesuffix(".py") in preloaded
    )
