"""What is installed, and which requirements it meets. `importlib.metadata` is too slow to import."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping

import pip
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from . import InstallError

IMAGE = os.path.dirname(pip.__file__)


class Distribution:
    """An installed package, known by its `.dist-info` folder."""

    def __init__(self, site: str, info: str) -> None:
        name, _, self.version = info.removesuffix(".dist-info").partition("-")
        self.name: str = canonicalize_name(name)
        self.site = site
        self.info = f"{site}/{info}"

    def meets(self, requirement: Requirement) -> bool:
        """Whether this version is one that the requirement takes."""
        return requirement.specifier.contains(self.version, prereleases=True)

    def dependencies(self, extra: str = "") -> Iterator[Requirement]:
        """What it needs on this machine, with the extra."""
        with open(f"{self.info}/METADATA", encoding="utf-8", errors="replace") as file:
            headers = file.read().partition("\n\n")[0]
        for line in headers.splitlines():
            key, _, text = line.partition(":")
            # Most lines are for extras, and parsing them is most of the work.
            if key != "Requires-Dist" or (not extra and "extra ==" in text and " or " not in text):
                continue
            try:
                requirement = Requirement(text.strip())
            except InvalidRequirement:
                # Old packages have such lines, which uv mends or skips.
                continue
            if applies(requirement, extra):
                yield requirement

    def files(self) -> list[str]:
        """The paths that it installed."""
        import csv

        with open(f"{self.info}/RECORD", encoding="utf-8", newline="") as file:
            paths = [os.path.normpath(os.path.join(self.site, row[0])) for row in csv.reader(file) if row]
        return [path for path in paths if path.startswith(f"{self.site}/")]


def in_folder(site: str) -> dict[str, Distribution]:
    """The packages of one folder, by name."""
    try:
        found = [Distribution(site, name) for name in os.listdir(site) if name.endswith(".dist-info")]
    except FileNotFoundError:
        return {}
    return {it.name: it for it in found}


def parse(text: str) -> Requirement:
    """A caller's requirement."""
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise InstallError(f"{text!r} is not a requirement: {str(error).splitlines()[0]}.") from error


def applies(requirement: Requirement, extra: str = "") -> bool:
    """Whether the requirement is for this machine. pip is never installed, as the image stands in for it."""
    is_for_here = requirement.marker is None or requirement.marker.evaluate({"extra": extra})
    return is_for_here and canonicalize_name(requirement.name) != "pip"


def normalize(requirement: Requirement) -> Requirement:
    """The requirement without its marker, and under the name by which the image knows the package."""
    name = canonicalize_name(requirement.name)
    normal = Requirement(pip.EQUIVALENTS.get(name, name))
    normal.extras = requirement.extras
    # bs4 is an empty package, whose versions are not those of Beautiful Soup.
    normal.specifier = SpecifierSet() if name == "bs4" else requirement.specifier
    return normal


def unmet(
    requirements: Iterable[Requirement], installed: Mapping[str, Distribution]
) -> Iterator[tuple[Requirement, str | None]]:
    """Each requirement or dependency that is not met, with the name of the package that needs it."""
    pending: list[tuple[Requirement, str | None]] = [(it, None) for it in requirements]
    visited: set[tuple[str, str]] = set()
    while pending:
        requirement, parent = pending.pop()
        normal = normalize(requirement)
        found = installed.get(normal.name)
        if found is None or not found.meets(normal):
            yield requirement, parent
            continue
        for extra in ("", *normal.extras):
            if (found.name, extra) not in visited:
                visited.add((found.name, extra))
                pending += [(it, found.name) for it in found.dependencies(extra)]


def broken(
    dependents: Iterable[Distribution], replaced: Container[str], installed: Mapping[str, Distribution]
) -> Iterator[tuple[Distribution, Requirement]]:
    """Each dependent that needs another version of a replaced package, with what it needs."""
    for dependent in dependents:
        for needed in map(normalize, dependent.dependencies()):
            if needed.name in replaced and not installed[needed.name].meets(needed):
                yield dependent, needed
