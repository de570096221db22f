"""Stages what a request needs beyond the packages that are already there.

uv sees neither the image's packages nor the Runner's, and asks the mirror even about those that it does see.
So every package that is there is excluded from its resolution, and the result is checked here. Where a
version does not fit, that package is released to uv, which runs again. Nearly always one run is enough.
"""

import pip
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from . import InstallError, distributions
from .distributions import Distribution
from .folder import Folder
from .uv import Uv

_MAX_ROUNDS = 12


class Resolution:
    """The packages that Python would see if the staged ones were in place."""

    def __init__(
        self, folder: Folder, uv: Uv, lower: dict[str, Distribution], own: dict[str, Distribution]
    ) -> None:
        self._folder = folder
        self._uv = uv
        self._lower = lower
        self._present = lower | own
        # Packages whose versions uv chooses.
        self._released: set[str] = set()
        # Packages that were staged from a path or an address, which no other version may replace.
        self._fixed: set[str] = set()
        self.visible = dict(self._present)

    def add_source(self, source: str, is_editable: bool) -> list[str]:
        """Stages a path or an address, and returns the name that it turns out to have."""
        self._uv.stage_alone(source, is_editable)
        staged = distributions.in_folder(self._folder.stage)
        names = [name for name in staged if name not in self._fixed]
        self._fixed.update(names)
        self.visible.update(staged)
        return names

    def meet(self, requirements: list[Requirement], with_dependencies: bool) -> None:
        """Stages packages until the requirements are met."""
        wanted = list(requirements)
        for _ in range(_MAX_ROUNDS):
            unmet = list(distributions.unmet(requirements, self.visible))
            unmet = [(it, parent) for it, parent in unmet if with_dependencies or parent is None]
            if not unmet:
                return
            if self._return_to_lower([distributions.normalize(it) for it, _ in unmet]):
                continue
            before = set(self._released)
            for requirement, parent in unmet:
                wanted += self._release(requirement, parent, before)
            if self._released == before:
                raise self._conflict(*unmet[0])
            self._stage(wanted)
        raise InstallError(f"No set of versions that fit together was found in {_MAX_ROUNDS} attempts.")

    def _return_to_lower(self, requirements: list[Requirement]) -> bool:
        """Uncovers the image's or the Runner's version of a package, where that is the one that is needed."""
        uncovered = {
            it.name: lower
            for it in requirements
            if (lower := self._lower.get(it.name)) and lower.meets(it)
            if self.visible[it.name].site == self._folder.site
        }
        self.visible.update(uncovered)
        return bool(uncovered)

    def _release(self, requirement: Requirement, parent: str | None, released: set[str]) -> list[Requirement]:
        """Gives uv the choice that an unmet requirement calls for, and returns what else to ask it for."""
        normal = distributions.normalize(requirement)
        if normal.name in released | self._fixed:
            # The version that was chosen does not suit a package that uv did not see.
            if parent is None or parent in self._fixed:
                return []
            self._released.add(parent)
            return [Requirement(parent)]
        self._released.add(normal.name)
        # uv finds the dependencies of what it chose by itself, and can then try another version of it.
        is_chosen = parent not in self._fixed and parent and self.visible[parent].site == self._folder.stage
        return [] if is_chosen and normal.name == canonicalize_name(requirement.name) else [normal]

    def _stage(self, wanted: list[Requirement]) -> None:
        excluded = (self._present.keys() - self._released) | self._fixed | pip.EQUIVALENTS.keys() | {"pip"}
        # Building one of the image's libraries would take many minutes, and then fail for want of headers.
        binary = self._released & self._lower.keys()
        self._uv.stage((it for it in wanted if it.name not in excluded), excluded, binary)
        self.visible.update(distributions.in_folder(self._folder.stage))

    def _conflict(self, requirement: Requirement, parent: str | None) -> InstallError:
        needed = distributions.normalize(requirement)
        found = self.visible.get(needed.name)
        other = f"the rest needs {found.name} {found.version}" if found else "it was not installed"
        return InstallError(f"The versions conflict: {parent or 'the request'} needs {needed}, but {other}.")
