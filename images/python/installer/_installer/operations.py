"""Installs and uninstalls packages in a folder."""

import os
import sys
from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement

from . import InstallError, distributions
from .distributions import Distribution
from .folder import Folder, remove
from .resolution import Resolution
from .uv import Uv


class Request:
    """What to install. The supervisor gives only requirements, and the rest comes from a shell."""

    def __init__(self, requirements: Iterable[str]) -> None:
        parsed = map(distributions.parse, requirements)
        self.requirements = [distributions.normalize(it) for it in parsed if distributions.applies(it)]
        # Paths and addresses, each with its extras and whether it is editable.
        self.sources: list[tuple[str, str, bool]] = []
        self.uv_options: Sequence[str] = ()
        self.upgrades = False
        self.is_dry_run = False
        self.is_from_shell = False


class Outcome:
    """The packages that Python sees after an install."""

    def __init__(self, before: dict[str, Distribution], after: dict[str, Distribution]) -> None:
        self.visible = after
        self.changed = [it for name, it in sorted(after.items()) if it is not before.get(name)]
        self.replaced = {it.name for it in self.changed if it.name in before}


def install(root: str, request: Request) -> Outcome:
    """Makes the folder meet the request, with as few changes as that takes."""
    folder = Folder(root)
    lower, own = _below(root), distributions.in_folder(folder.site)
    present = lower | own
    if request.sources or request.upgrades or any(distributions.unmet(request.requirements, present)):
        with folder.change():
            outcome = Outcome(present, _stage(folder, request, lower, own))
            # A shell gets a warning instead, as it does from pip.
            if outcome.replaced and not request.is_from_shell:
                _check_dependents(own, present, outcome)
            if not request.is_dry_run:
                _unstage_copies(folder, outcome.changed, lower, request)
                folder.commit(own[it.name] for it in outcome.changed if it.name in own)
    else:
        outcome = Outcome(present, present)
    if not request.is_dry_run:
        named = [outcome.visible[it.name] for it in request.requirements]
        folder.report(dict.fromkeys([*named, *outcome.changed]))
    return outcome


def uninstall(root: str, names: Iterable[str]) -> list[Distribution]:
    """Removes and returns the folder's own packages of those names."""
    folder = Folder(root)
    own = distributions.in_folder(folder.site)
    removed = [own.pop(name) for name in names if name in own]
    if removed:
        with folder.change():
            folder.commit(removed)
    return removed


def visible_from(root: str) -> dict[str, Distribution]:
    """The folder's packages, over the Runner's and the image's."""
    return _below(root) | distributions.in_folder(f"{root}/python")


def _below(root: str) -> dict[str, Distribution]:
    found = distributions.in_folder(distributions.IMAGE)
    if (runner := os.environ.get("SANDGLASS_RUNNER_PACKAGES", root)) != root:
        found |= distributions.in_folder(f"{runner}/python")
    return found


def _stage(
    folder: Folder, request: Request, lower: dict[str, Distribution], own: dict[str, Distribution]
) -> dict[str, Distribution]:
    uv = Uv(folder, request.uv_options, shows_errors=request.is_from_shell)
    resolution = Resolution(folder, uv, lower, own)
    requirements = list(request.requirements)
    if request.upgrades:
        requirements += _upgrades(uv, [it for it in requirements if it.name in resolution.visible])
    for source, extras, is_editable in request.sources:
        requirements += [
            distributions.parse(it + extras) for it in resolution.add_source(source, is_editable)
        ]
    resolution.meet(requirements, with_dependencies="--no-deps" not in request.uv_options)
    return resolution.visible


def _upgrades(uv: Uv, requirements: list[Requirement]) -> list[Requirement]:
    """Requirements for the newest versions. As with pip, what is there will do if the mirror cannot tell."""
    try:
        latest = uv.latest(requirements) if requirements else {}
    except InstallError as error:
        print(f"WARNING: No upgrade was looked for. {error}", file=sys.stderr)
        return []
    return [Requirement(f"{name}>={version.partition('+')[0]}") for name, version in latest.items()]


def _check_dependents(
    own: dict[str, Distribution], before: dict[str, Distribution], outcome: Outcome
) -> None:
    """Raises if the outcome would break a package that the folder keeps."""
    kept = [it for name, it in sorted(own.items()) if outcome.visible[name] is it]
    for dependent, needed in distributions.broken(kept, outcome.replaced, outcome.visible):
        if before[needed.name].meets(needed):
            found = outcome.visible[needed.name]
            raise InstallError(
                f"The versions conflict: {dependent.name} {dependent.version}, which was installed earlier, "
                f"needs {needed}, but the request needs {found.name} {found.version}. "
                f"Ask for {dependent.name} too, to get a version of it that fits, or uninstall it."
            )


def _unstage_copies(
    folder: Folder, changed: list[Distribution], lower: dict[str, Distribution], request: Request
) -> None:
    """Spares the folder a package that uv chose in the very version that the image or the Runner has."""
    if request.sources:
        # A local project differs from another of the same name and version.
        return
    for staged in changed:
        if (
            staged.site == folder.stage
            and staged.name in lower
            and lower[staged.name].version == staged.version
        ):
            remove(staged)
