"""`pip install` and `pip uninstall` where there is a mirror. `uv pip` comes here too."""

import argparse
import os
import re
import sys

import pip

from . import InstallError, distributions, operations, pip_options, uv

_SOURCE = re.compile(r"(?P<path>(?:\.[^[]*|[^;]*/.*?|.*\.(?:whl|zip|tgz|tar\.\w+)))(?P<extras>\[[^]]*\])?")
_MAX_WARNINGS = 5
_NO_HASHES = "Hashes are checked only in a virtual environment."


def run(command_line: list[str]) -> None:
    """Does what the command line asks."""
    arguments = pip_options.parse(command_line)
    if (os.environ.get("VIRTUAL_ENV") and not arguments.system) or arguments.target or arguments.prefix:
        _hand_to_uv(arguments)
    if arguments.require_hashes:
        raise InstallError(f"This pip does not take the option --require-hashes. {_NO_HASHES}")
    if arguments.dry_run and arguments.command == "uninstall":
        raise InstallError("This pip takes the option --dry-run only to install.")
    try:
        listed = [line for path in arguments.requirement for line in pip.requirements_in(path)]
    except (OSError, UnicodeError, RecursionError) as error:
        raise InstallError(f"Could not read the requirements file: {error}") from error
    if not (arguments.packages or arguments.requirement or arguments.editable):
        raise InstallError(f"Name at least one requirement to {arguments.command}.")
    given = [*arguments.packages, *listed, *(f"-e {path}" for path in arguments.editable)]
    lines = _install(given, arguments) if arguments.command == "install" else _uninstall(given)
    if lines and not arguments.quiet:
        print(*lines, sep="\n")


def _hand_to_uv(arguments: argparse.Namespace) -> None:
    """Installs into a folder of the caller's, or into an active virtual environment that has no pip."""
    options = pip_options.for_uv(arguments, "--quiet", "--upgrade", "--dry-run", "--require-hashes")
    options += [f"--requirements={path}" for path in arguments.requirement]
    options += [f"--editable={path}" for path in arguments.editable]
    os.execv(uv.PROGRAM, ["uv", "pip", arguments.command, *options, "--", *arguments.packages])


def _install(given: list[str], arguments: argparse.Namespace) -> list[str]:
    for path in filter(_has_hashes, arguments.requirement):
        print(f"WARNING: The hashes in {path} are ignored. {_NO_HASHES}", file=sys.stderr)
    named, sources = [], []
    for text in given:
        editable = re.fullmatch(r"(?:-e|--editable)[ =]*(.+)", text)
        if source := _SOURCE.fullmatch(editable[1] if editable else text):
            sources.append((source["path"], source["extras"] or "", editable is not None))
        elif editable:
            sources.append((editable[1], "", True))
        else:
            named.append(text)
    request = operations.Request(named)
    request.sources = sources
    request.uv_options = pip_options.for_uv(arguments)
    request.upgrades = arguments.upgrade
    request.is_dry_run = arguments.dry_run
    request.is_from_shell = True
    outcome = operations.install(os.environ["SANDGLASS_PACKAGES"], request)
    if outcome.replaced and not request.is_dry_run:
        _warn_of_dependents(outcome.replaced)

    kept = [it for it in request.requirements if outcome.visible[it.name] not in outcome.changed]
    lines = [f"Requirement already satisfied: {it} ({outcome.visible[it.name].version})" for it in kept]
    if outcome.changed:
        verb = "Would install" if request.is_dry_run else "Successfully installed"
        lines.append(" ".join([verb, *(f"{it.name}-{it.version}" for it in outcome.changed)]))
    return lines


def _has_hashes(path: str) -> bool:
    """Whether a requirements file, or one that it includes, pins any file by its hash."""
    # A pipe has been read already, and opening it again could wait for ever.
    if not os.path.isfile(path):
        return False
    with open(path, encoding="utf-8-sig") as file:
        text = re.sub(r"(?:^|\s)#.*", "", file.read())
    included = re.findall(r"^\s*(?:-r|--requirement)[ =]*(.*\S)", text, flags=re.MULTILINE)
    return "--hash" in text or any(_has_hashes(os.path.join(os.path.dirname(path), it)) for it in included)


def _warn_of_dependents(replaced: set[str]) -> None:
    """Names the packages that needed a version that is now gone, as pip does."""
    visible = operations.visible_from(os.environ["SANDGLASS_PACKAGES"])
    warnings = [
        f"WARNING: {dependent.name} {dependent.version} needs {needed}, "
        f"so may fail with {visible[needed.name].version}."
        for dependent, needed in distributions.broken(visible.values(), replaced, visible)
    ]
    for warning in warnings[:_MAX_WARNINGS]:
        print(warning, file=sys.stderr)


def _uninstall(given: list[str]) -> list[str]:
    root = os.environ["SANDGLASS_PACKAGES"]
    names = [distributions.normalize(distributions.parse(text)).name for text in given]
    removed = operations.uninstall(root, names)
    visible = operations.visible_from(root)
    for name in names:
        if name in visible:
            print(
                f"WARNING: {name} {visible[name].version} comes with the sandbox, and stays.", file=sys.stderr
            )
        elif all(it.name != name for it in removed):
            print(f"WARNING: Skipping {name} as it is not installed.", file=sys.stderr)
    return [f"Successfully uninstalled {it.name}-{it.version}" for it in removed]
