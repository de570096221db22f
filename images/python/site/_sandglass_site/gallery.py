"""Turns what a program shows, or saves outside the workspace, into files in the workspace.

Only those reach the caller. They are named figure-1.png and so on, and none repeats a file that the program
saved there itself.
"""

import atexit
import contextlib
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from weakref import WeakValueDictionary

from . import CODE_FOLDER, WORKSPACE, note

_MAX_FIGURES = 20
# Lower, since many images outside the workspace are usually the frames or pages of something else.
_MAX_FROM_OUTSIDE = 5
# matplotlib adds ".png" to a name without a suffix.
_RETURNED_SUFFIXES = ("", ".png", ".jpg", ".jpeg")
_COPIED_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_VECTOR_SUFFIXES = (".pdf", ".svg", ".eps", ".ps")

_attempts = itertools.count(1)
# The files of the images that were shown, and the images that the program saved in the workspace.
_shown: list[str] = []
_kept: set[str] = set()
# The images that it saved elsewhere, each with a PNG of it if the file is of no use as an image.
_outside: dict[str, bytes | None] = {}
# What each of those files was saved from. Pillow's images cannot be keys, so `_returned` has them by `id`.
_sources: WeakValueDictionary[str, object] = WeakValueDictionary()
_returned: WeakValueDictionary[int, object] = WeakValueDictionary()


def add(render: Callable[[], bytes], suffix: str = ".png") -> str | None:
    """Writes the next figure file and returns its path. Past the limit, nothing is rendered."""
    attempt = next(_attempts)
    if attempt > _MAX_FIGURES:
        if attempt == _MAX_FIGURES + 1:
            note(f"Only the first {_MAX_FIGURES} figures were saved. Use savefig for more.")
        return None
    content = render()
    paths = (f"{WORKSPACE}/figure-{number}{suffix}" for number in itertools.count(1))
    while True:
        # Exclusive, since workers may be choosing names at the same time.
        with contextlib.suppress(FileExistsError), open(path := next(paths), "xb") as file:
            file.write(content)
            return path


def show(source: object, render: Callable[[], bytes], suffix: str = ".png") -> None:
    """Adds an image, which is removed again if the program saves the same bytes in the workspace."""
    if path := add(render, suffix):
        _shown.append(path)
        if source is not None:
            record_returned(source)


def record_save(source: object, target: object, render: Callable[[], bytes] | None = None) -> str | None:
    """Records that the program saved `source`. Returns the real path if the caller gets it as an image.

    `render` gives a PNG, and is called if the file is outside the workspace and Pillow could not read it.
    """
    name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
    if not isinstance(name, str | os.PathLike):
        return None
    path = os.path.realpath(os.fsdecode(name))
    if path.startswith((f"{WORKSPACE}/", f"{CODE_FOLDER}/")):
        _kept.add(path)
        if _suffix(path) not in _RETURNED_SUFFIXES:
            return None
        record_returned(source)
        return path
    _outside.pop(path, None)
    # What a test saves in its temporary folder is not meant to be seen.
    if id(source) not in _returned and "PYTEST_CURRENT_TEST" not in os.environ:
        is_wanted = (
            _suffix(path) in _VECTOR_SUFFIXES and sum(map(bool, _outside.values())) < _MAX_FROM_OUTSIDE
        )
        _outside[path] = render() if render and is_wanted else None
        _sources[path] = source
    return None


def record_returned(source: object) -> None:
    """Records that the caller gets an image of `source`, and so needs no copy from outside the workspace."""
    _returned[id(source)] = source
    for path in [path for path, saved in _sources.items() if saved is source]:
        _outside.pop(path, None)


def finish() -> None:
    """Removes the figures that the program went on to save, and brings in the images from outside."""
    for path in _shown:
        with contextlib.suppress(OSError):
            if _has_twin(path, _kept - {path}):
                os.remove(path)
    if _outside:
        _bring_in()
    start_over()


def start_over() -> None:
    """Forgets what was shown and saved, for a session's next call or a forked child."""
    global _attempts
    _attempts = itertools.count(1)
    for record in (_shown, _kept, _outside, _sources, _returned):
        record.clear()


def _bring_in() -> None:
    copies: list[str] = []
    for path, png in list(_outside.items()):
        # A file that is gone was a temporary one, and one that cannot be read is no image.
        with contextlib.suppress(OSError, ValueError):
            if not os.path.isfile(path) or _has_twin(path, _newer_in_workspace(path)):
                continue
            if len(copies) == _MAX_FROM_OUTSIDE:
                copies.append(f"and no more than these {_MAX_FROM_OUTSIDE}")
                break
            if copy := _copy(path, png):
                copies.append(f"{path} as {os.path.basename(copy)}")
    if copies:
        note(f"Only files in {WORKSPACE} are returned, so images were copied there: {', '.join(copies)}.")


def _copy(path: str, png: bytes | None) -> str | None:
    if png is not None:
        return add(lambda: png)
    if _suffix(path) in _COPIED_SUFFIXES:
        return add(lambda: _read(path), _suffix(path))
    from PIL import Image

    with Image.open(path) as image:
        return add(lambda: png_of(image))


def png_of(image: object) -> bytes:
    """A Pillow image as PNG, converted if that format lacks its mode."""
    from PIL import Image

    assert isinstance(image, Image.Image)
    if image.mode not in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def _newer_in_workspace(path: str) -> Iterator[str]:
    """The files that the program could have copied from `path`."""
    saved = os.stat(path).st_mtime_ns
    for folder, folders, names in os.walk(WORKSPACE):
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "site-packages")]
        others = (f"{folder}/{name}" for name in names if _suffix(name) == _suffix(path))
        yield from (other for other in others if os.lstat(other).st_ctime_ns >= saved)


def _has_twin(path: str, others: Iterable[str]) -> bool:
    alike = (other for other in others if os.path.isfile(other))
    return any(
        os.path.getsize(other) == os.path.getsize(path) and _read(other) == _read(path) for other in alike
    )


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


atexit.register(finish)
os.register_at_fork(after_in_child=start_over)
