"""The options of `pip install` and `uv pip install` that the installer follows, ignores or refuses."""

import argparse

from . import InstallError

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
# These are about output, caches, or how and where pip itself would work, and not about what is installed.
_IGNORED_FLAGS = (
    *(
        "--user",
        "--no-user",
        "--break-system-packages",
        "--no-break-system-packages",
        "--isolated",
        "--no-config",
    ),
    *("-n", "--no-cache", "--no-cache-dir", "--refresh", "--no-clean", "--native-tls", "--system-certs"),
    *("-I", "--ignore-installed", "--force", "--force-reinstall", "--reinstall", "--prefer-binary"),
    *(
        "--compile",
        "--no-compile",
        "--compile-bytecode",
        "--no-build-isolation",
        "--use-pep517",
        "--no-use-pep517",
    ),
    *("-v", "--verbose", "--no-color", "--no-progress", "--no-input", "--strict", "--no-warn-conflicts"),
    *("--no-warn-script-location", "--disable-pip-version-check", "--no-python-version-warning"),
)
_IGNORED_WITH_VALUES = (
    *("--cache-dir", "--progress-bar", "--retries", "--root-user-action", "--timeout", "--default-timeout"),
    *("--trusted-host", "--upgrade-strategy", "-p", "--python", "--link-mode", "--index-strategy", "--color"),
    *("--allow-insecure-host", "--exists-action", "--resume-retries", "--use-deprecated", "--use-feature"),
)


def parse(command_line: list[str]) -> argparse.Namespace:
    """The arguments. An unknown option is an error, since its value would be taken for a package."""
    arguments, unknown = _parser().parse_known_intermixed_args(command_line)
    if unknown:
        raise InstallError(
            f"This pip does not take the option {unknown[0].partition('=')[0]}. "
            "Leave it out, or use the pip or uv of a virtual environment."
        )
    return arguments


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("pip", description="Installs for the conversation.", allow_abbrev=False)
    parser.add_argument("command", choices=("install", "uninstall"))
    parser.add_argument("packages", nargs="*")
    parser.add_argument("-r", "--requirement", "--requirements", action="append", default=[])
    parser.add_argument("-e", "--editable", action="append", default=[])
    parser.add_argument("-q", "--quiet", action="count")
    parser.add_argument("-U", "--upgrade", action="store_true")
    parser.add_argument("-y", "--yes", action="store_true")
    for flag in ("--dry-run", "--require-hashes", "--system", *_PASSED_FLAGS):
        parser.add_argument(flag, action="store_true")
    for option, names in _PASSED_WITH_VALUES.items():
        parser.add_argument(*names, dest=_attribute(option), action="append", default=[])
    parser.add_argument(*_IGNORED_FLAGS, dest="ignored", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(*_IGNORED_WITH_VALUES, dest="ignored", help=argparse.SUPPRESS)
    return parser


def _attribute(option: str) -> str:
    return option.removeprefix("--").replace("-", "_")


def for_uv(arguments: argparse.Namespace, *flags: str) -> list[str]:
    """The options that uv is always given, and those of the `flags` that are set."""
    given = vars(arguments)
    options = [f"{option}={value}" for option in _PASSED_WITH_VALUES for value in given[_attribute(option)]]
    return options + [flag for flag in (*_PASSED_FLAGS, *flags) if given[_attribute(flag)]]
