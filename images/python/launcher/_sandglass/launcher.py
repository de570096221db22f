"""Warms up, waits for the job, and runs it."""

import gc
import os
import sys

import _sandglass_site

from . import ending, environment, output, preload, program, protocol, script, variables


def main() -> None:
    """Takes `--data` to preload the data libraries, or `--restarted` when the job is already in place."""
    restarted = "--restarted" in sys.argv
    protocol.hide_events()
    _sandglass_site.install()
    preloaded: set[str] = set()
    if not restarted:
        if "--data" in sys.argv:
            preloaded = _preload()
        _rehearse()
    output.install()
    preload.remember_usual()
    # Collections and the ending then look only at what the program made.
    gc.freeze()
    pid = os.getpid()
    job = protocol.Job(protocol.read(protocol.JOB)) if restarted else protocol.wait_for_job()
    if job.mode == "preload":
        preloaded |= preload.load(job.modules, preloaded)
        job = protocol.wait_for_job()

    if not restarted and job.mode != "session":
        protocol.close_wake()
    os.environ.update(job.environment)
    if not restarted and (_needs_new_interpreter(job, preloaded) or preload.would_differ(job)):
        protocol.pass_events_on()
        os.execv(sys.executable, [sys.executable, sys.argv[0], "--restarted"])
    output.allow_rings(job)
    if job.mode == "session":
        from . import session

        session.serve(job)
    code = _run(job)
    if os.getpid() == pid:
        preload.report()
    if preloaded and (replaced := preloaded.intersection(_sandglass_site.replaced_modules())):
        protocol.note(
            f"This run kept the old version of {', '.join(sorted(replaced))}, which was loaded before the "
            "code installed another. The next call gets the new one."
        )
    ending.finish(code, pid)


def _run(job: protocol.Job) -> int:
    try:
        if job.mode not in ("run", "check"):
            raise protocol.RejectedError(f"Python's launcher does not know the mode {job.mode!r}")
        given = variables.load(job.variables) if job.variables else {}
    except protocol.RejectedError as error:
        protocol.send(f"rejected {error}")
        return 1
    source = protocol.read(job.entry)
    compiled = script.parse(source, job.entry)
    if compiled is None:
        return 1
    if job.mode == "check":
        return 0
    program.prepare_for(source)
    return script.run(compiled, program.become_main(job.entry, given))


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
    source = b"def f(n):\n    return [f'{i}' for i in range(n)]\nf(2) and print(1, 'warming up')\n"
    compiled = script.parse(source, "main.py")
    if compiled is not None:
        program.prepare_for(source)
        script.run(compiled, {})


def _needs_new_interpreter(job: protocol.Job, preloaded: set[str]) -> bool:
    """Whether the job would have changed something that this interpreter has already done."""
    if any(map(environment.is_read_at_start, job.environment)):
        return True
    if _sandglass_site.replaced_modules():
        return True
    if not preloaded:
        return False
    folder = _sandglass_site.WORKSPACE
    return any(
        name.endswith(".py") or os.path.exists(f"{folder}/{name}/__init__.py")
        for name in os.listdir(folder)
        if name.removesuffix(".py") in preloaded
    )
