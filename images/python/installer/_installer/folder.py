"""Changes a packages folder so that a failure leaves it intact, or else marked as incomplete.

uv installs into a staging folder on the same file system, and the result is renamed into place.
"""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .distributions import Distribution

_REPORT = "/sandglass/installed"


class Folder:
    """The conversation's packages or the Runner's. Only one process at a time has this for a folder."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.site = f"{root}/python"
        self.work = f"{root}/.work"
        self.stage = f"{self.work}/stage"
        self.is_conversation = root == os.environ["SANDGLASS_PACKAGES"]
        self._incomplete = f"{root}/.incomplete"
        # Exists while nothing but the work folder is half done, which the next install can simply remove.
        self._intact = f"{self.work}/intact"
        self._was_intact = True
        # The lock lasts until the process ends or is replaced.
        fcntl.flock(os.open(root, os.O_RDONLY), fcntl.LOCK_EX)

    @contextmanager
    def change(self) -> Iterator[None]:
        """Provides the work folder, and removes it afterwards with uv's cache."""
        self._was_intact = not os.path.exists(self._incomplete) or os.path.exists(self._intact)
        _touch(self._incomplete)
        shutil.rmtree(self.work, ignore_errors=True)
        os.mkdir(self.work)
        self._mark_intact()
        try:
            yield
        finally:
            is_intact = os.path.exists(self._intact)
            shutil.rmtree(self.work)
            if is_intact:
                os.unlink(self._incomplete)

    def commit(self, removed: Iterable[Distribution]) -> None:
        """Removes those packages, and moves the staged ones into place."""
        with suppress(FileNotFoundError):
            os.unlink(f"{self.stage}/.lock")
        with suppress(FileNotFoundError):
            os.unlink(self._intact)
        for distribution in removed:
            remove(distribution)
        if os.path.isdir(self.stage):
            _merge(self.stage, self.site)
        self._mark_intact()

    def report(self, distributions: Iterable[Distribution]) -> None:
        """Tells the supervisor which versions the result should name."""
        if self.is_conversation:
            with open(_REPORT, "a", encoding="utf-8") as file:
                file.writelines(f"{it.name} {it.version}\n" for it in distributions)

    def _mark_intact(self) -> None:
        if self._was_intact:
            _touch(self._intact)


def remove(distribution: Distribution) -> None:
    """Deletes a package's files and emptied folders, which Python would take for namespace packages."""
    folders = set()
    for path in distribution.files():
        with suppress(FileNotFoundError):
            os.unlink(path)
        while (path := os.path.dirname(path)) != distribution.site:
            folders.add(path)
    shutil.rmtree(distribution.info, ignore_errors=True)
    for folder in sorted(folders, reverse=True):
        shutil.rmtree(f"{folder}/__pycache__", ignore_errors=True)
        # A folder that another package shares is not empty, and stays.
        with suppress(OSError):
            os.rmdir(folder)


def _merge(source: str, destination: str) -> None:
    if os.path.isdir(source) and os.path.isdir(destination):
        for name in os.listdir(source):
            _merge(f"{source}/{name}", f"{destination}/{name}")
    else:
        os.replace(source, destination)


def _touch(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644))
