#!/usr/bin/python3
"""Stands in for `pip` and `python -m pip`. Programs often begin by installing what the image already has.

Where there is a mirror, installing is left to the installer. That imports this module, and a call waits for
it, so the slow imports are where they are used.
"""

import os
import re
import sys
from collections.abc import Iterator

# Other names for an installed distribution.
EQUIVALENTS = {
    "bs4": "beautifulsoup4",
    "opencv-python": "opencv-python-headless",
    "psycopg2": "psycopg2-binary",
    "xgboost": "xgboost-cpu",
}
_INSTALLER = ("/usr/bin/python3", "-I", "-S", "/opt/sandglass/installer/install.py", "pip")
_EXAMPLES = ("numpy", "pandas", "matplotlib")
# Their values must not be taken for the names of packages.
_OPTIONS_WITH_VALUES = (
    *("-c", "--constraint", "-f", "--find-links", "-i", "--index-url", "--extra-index-url", "-t", "--target"),
    *("--cache-dir", "--format", "--no-binary", "--only-binary", "--prefix", "--progress-bar", "--retries"),
    *("--root-user-action", "--timeout", "--default-timeout", "--trusted-host", "--upgrade-strategy"),
)


def main() -> str | None:
    """Does what the command line asks, or returns why it cannot."""
    has_mirror = "SANDGLASS_PYPI" in os.environ and "SANDGLASS_PACKAGES" in os.environ
    if has_mirror and {"install", "uninstall"}.intersection(sys.argv):
        _hand_to_installer()

    import argparse
    from importlib import metadata

    ability = "installs with uv" if has_mirror else "installs nothing"
    parser = argparse.ArgumentParser("pip", description="Checks and lists packages.", allow_abbrev=False)
    parser.add_argument("command", nargs="?", help="install, show, list or freeze")
    parser.add_argument("packages", nargs="*")
    parser.add_argument("-r", "--requirement", action="append", default=[])
    parser.add_argument("-q", "--quiet", action="count")
    parser.add_argument("-U", "--upgrade", action="store_true", help="has no effect")
    parser.add_argument("-V", "--version", action="version", version=f"pip (a stand-in that {ability})")
    parser.add_argument(*_OPTIONS_WITH_VALUES, dest="ignored", help=argparse.SUPPRESS)
    arguments = parser.parse_known_intermixed_args()[0]

    match arguments.command:
        case "list" | "freeze":
            # Of two versions of a package, Python imports the first.
            found = {_canonical(it.name): it for it in reversed(list(metadata.distributions()))}
            print(*sorted((f"{it.name}=={it.version}" for it in found.values()), key=str.lower), sep="\n")
            return None
        case "show":
            return _show(arguments.packages)
        case "install" if not arguments.packages and not arguments.requirement:
            return "Name at least one requirement to install."
        case "install":
            try:
                listed = [line for path in arguments.requirement for line in requirements_in(path)]
            except (OSError, UnicodeError, RecursionError) as error:
                return f"Could not read the requirements file: {error}"
            return _install([*arguments.packages, *listed], arguments.quiet)
    if has_mirror:
        return (
            "This pip has only install, uninstall, show, list and freeze. A virtual environment's has more."
        )
    return "Packages cannot be installed in this sandbox. This pip has only install, show, list and freeze."


def _hand_to_installer() -> None:
    # As with the real pip, `python -m pip` installs for the interpreter that runs it.
    if sys.prefix != sys.base_prefix:
        os.environ["VIRTUAL_ENV"] = sys.prefix
    elif __spec__ is not None:
        os.environ.pop("VIRTUAL_ENV", None)
    os.execv(_INSTALLER[0], [*_INSTALLER, *sys.argv[1:]])


def _install(requirements: list[str], quiet: bool) -> str | None:
    missing = []
    for requirement in requirements:
        version = _version(_name(requirement))
        if _name(requirement) == "pip" or _is_met(requirement, version):
            if not quiet:
                print(f"Requirement already satisfied: {requirement}" + (f" ({version})" if version else ""))
        else:
            missing.append(f"{requirement} ({version} is installed)" if version else requirement)
    if not missing:
        return None
    examples = ", ".join(f"{name}=={version}" for name in _EXAMPLES if (version := _version(name)))
    advice = "`pip list` shows what is there" + (f", such as {examples}" if examples else "")
    return f"Packages cannot be installed in this sandbox. Missing: {', '.join(missing)}. {advice}."


def _show(names: list[str]) -> str | None:
    for name in names:
        if version := _version(name):
            print(f"Name: {name}\nVersion: {version}")
    missing = [name for name in names if not _version(name)]
    return f"Package(s) not found: {', '.join(missing)}" if missing else None


def requirements_in(path: str) -> Iterator[str]:
    """The requirements in a file and in those that it includes, without options or hashes."""
    with open(path, encoding="utf-8-sig") as file:
        lines = file.read().replace("\\\n", " ").splitlines()
    for line in lines:
        requirement = re.split(r"(?:^|\s)(?:#|--hash)", line)[0].strip()
        if nested := re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", requirement):
            yield from requirements_in(os.path.join(os.path.dirname(path), nested[1]))
        elif requirement and (
            not requirement.startswith("-") or requirement.startswith(("-e", "--editable"))
        ):
            yield requirement


def _name(requirement: str) -> str:
    return re.split(r"[\s\[<>=!~;@]", requirement)[0].lower()


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _version(name: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(EQUIVALENTS.get(name, name)) if name[:1].isalnum() else None
    except metadata.PackageNotFoundError:
        return None


def _is_met(requirement: str, version: str | None) -> bool:
    try:
        from packaging.requirements import Requirement

        parsed = Requirement(requirement)
    except (ImportError, ValueError):
        # A path or an address, or else a slim image, where only a bare name can be checked.
        return version is not None and requirement.lower() == _name(requirement)
    if parsed.marker is not None and not parsed.marker.evaluate():
        return True
    return version is not None and parsed.url is None and parsed.specifier.contains(version, prereleases=True)


if __name__ == "__main__":
    sys.exit(main())
