"""`pip install` and `pip uninstall` where there is a mirror. `uv pip` comes here too."""

import argparse
import os
import re
import sys

import pip

from . import InstallError, distributions, operations, uv

# The options that uv is given, by pip's names for them and uv's.
_PASSED_WITH_VALUES = {
    "--constraints": ("-c", "--constraint", "--constraints"),
    "--default-index": ("-i", "--index-url", "--default-index"),
    "--index": ("--extra-index-url", "--index"),
    "--find-links": ("-f", "--find-links"),
    "--no-binary": ("--no-binary",),
    "--only-binary": ("--only-binary",),
    "--prerelease": ("--prerelease",),
    "--exclude-newer": ("--exclude-newer",),
    "--target": ("-t", "--target"),
    "--prefix": ("--prefix",),
}
_PASSED_FLAGS = ("--no-deps", "--no-index", "--pre")
# Their values must not be taken for the names of packages. Any other option is ignored too.
_IGNORED_WITH_VALUES = (
    *("--cache-dir", "--progress-bar", "--retries", "--root-user-action", "--timeout", "--default-timeout"),
    *("--trusted-host", "--upgrade-strategy", "-p", "--python", "--link-mode", "--index-strategy", "--color"),
)
_SOURCE = re.compile(r"(?P<path>(?:\.[^[]*|[^;]*/.*?|.*\.(?:whl|zip|tgz|tar\.\w+)))(?P<extras>\[[^]]*\])?")
_MAX_WARNINGS = 5


def run(command_line: list[str]) -> None:
    """Does what the command line asks."""
    arguments = _parser().parse_known_intermixed_args(command_line)[0]
    if (os.environ.get("VIRTUAL_ENV") and not arguments.system) or arguments.target or arguments.prefix:
        _hand_to_uv(arguments)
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("pip", description="Installs for the conversation.", allow_abbrev=False)
    parser.add_argument("command", choices=("install", "uninstall"))
    parser.add_argument("packages", nargs="*")
    parser.add_argument("-r", "--requirement", "--requirements", action="append", default=[])
    parser.add_argument("-e", "--editable", action="append", default=[])
    parser.add_argument("-q", "--quiet", action="count")
    parser.add_argument("-U", "--upgrade", action="store_true")
    parser.add_argument("-y", "--yes", action="store_true")
    for flag in ("--dry-run", "--system", *_PASSED_FLAGS):
        parser.add_argument(flag, action="store_true")
    for option, names in _PASSED_WITH_VALUES.items():
        parser.add_argument(*names, dest=_attribute(option), action="append", default=[])
    parser.add_argument(*_IGNORED_WITH_VALUES, dest="ignored", help=argparse.SUPPRESS)
    return parser


def _attribute(option: str) -> str:
    return option.removeprefix("--").replace("-", "_")


def _uv_options(arguments: argparse.Namespace) -> list[str]:
    given = vars(arguments)
    options = [f"{option}={value}" for option in _PASSED_WITH_VALUES for value in given[_attribute(option)]]
    return options + [flag for flag in _PASSED_FLAGS if given[_attribute(flag)]]


def _hand_to_uv(arguments: argparse.Namespace) -> None:
    """Installs into a folder of the caller's, or into an active virtual environment that has no pip."""
    options = _uv_options(arguments)
    options += [f"--requirements={path}" for path in arguments.requirement]
    options += [f"--editable={path}" for path in arguments.editable]
    options += [flag for flag in ("--quiet", "--upgrade", "--dry-run") if vars(arguments)[_attribute(flag)]]
    os.execv(uv.PROGRAM, ["uv", "pip", arguments.command, *options, "--", *arguments.packages])


def _install(given: list[str], arguments: argparse.Namespace) -> list[str]:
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
    request.uv_options = _uv_options(arguments)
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


def _warn_of_dependents(replaced: set[str]) -> None:
    """Names the packages that needed a version that is now gone, as pip does."""
    visible = operations.visible_from(os.environ["SANDGLASS_PACKAGES"])
    warnings = [
        f"WARNING: {dependent.name} {dependent.version} needs {needed}, so may fail with {found.version}."
        for dependent in visible.values()
        for needed in map(distributions.normalize, dependent.dependencies())
        if needed.name in replaced and not (found := visible[needed.name]).meets(needed)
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
