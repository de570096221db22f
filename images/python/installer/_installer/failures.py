"""Names the cause of a failed install."""

import os
import re
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from . import UNAVAILABLE, InstallError
from .refusals import Refusal

# With the sentence after it, this fits in the 900 bytes that the supervisor keeps.
_MAX_DETAIL_CHARACTERS = 500
_MAX_NAMED = 3


def explain(output: str, refused: list[Refusal]) -> InstallError:
    """The error for a run of uv that printed `output`."""
    if "No space left on device" in output:
        return no_room()
    mirror = os.environ["SANDGLASS_PYPI"]
    # Versions may also have been hidden from packages that were not the obstacle.
    words = {canonicalize_name(word) for word in re.findall(r"[A-Za-z0-9][\w.-]*(?<![.-])", output)}
    hidden = [it for it in refused if _is_notice(it) and canonicalize_name(it["package"]) in words]

    def said(*kinds: str) -> str:
        return _sentences(it for it in refused if it["kind"] in kinds and not _is_notice(it))

    if message := said("unavailable"):
        return InstallError(message, UNAVAILABLE)
    if message := said("denied", "age-unknown", "unknown"):
        return InstallError(message)
    if mirror in output and re.search(r"error sending request|server error \(5|timed? ?out", output):
        return InstallError("The PyPI mirror does not answer. Try again later.", UNAVAILABLE)
    return InstallError(f"{_summary(output)} {_sentences(hidden)}".strip())


def no_room() -> InstallError:
    """The error for a full file system."""
    status = os.statvfs(os.environ["SANDGLASS_PACKAGES"])
    return InstallError(
        f"There is no room: packages may take {status.f_blocks * status.f_frsize // 2**20} MiB in all. "
        "The limit is half of memory_mb, and at most the administrator's `packages.conversationMb`."
    )


def _is_notice(refusal: Refusal) -> bool:
    """Whether uv could go on to other versions, so that this only adds to its own account."""
    return refusal["partial"] or refusal["kind"] == "too-new"


def _sentences(refusals: Iterable[Refusal]) -> str:
    messages = dict.fromkeys(it["message"] for it in refusals)
    return " ".join(f"{it.rstrip('.')}." for it in list(messages)[:_MAX_NAMED])


def _summary(output: str) -> str:
    """uv's own account, on one line and without its advice about options that the caller does not have."""
    account = re.split(r"^error:", output, maxsplit=1, flags=re.MULTILINE)[-1]
    account = re.split(r"^\s*(?:hint|help):", account, flags=re.MULTILINE)[0]
    text = " ".join(re.sub(r"^\s*cause:", " ", account, flags=re.MULTILINE).split())
    if build := re.match(r"Failed to (?:download and )?build `(.+?)`", text):
        last = account.strip().splitlines()[-1].strip()
        return f"{build[1]} has no wheel for Python 3.13, and building it failed: {_shorten(last)}"
    if reasons := re.match(r"No solution found when resolving dependencies:? (.*)", text):
        return f"No versions fit: {_shorten(reasons[1].replace('usable wheels', 'wheel for Python 3.13'))}"
    return _shorten(text) or "uv ended without saying why, perhaps for lack of memory."


def _shorten(text: str) -> str:
    half = _MAX_DETAIL_CHARACTERS // 2
    return text if len(text) <= _MAX_DETAIL_CHARACTERS else f"{text[:half]} ... {text[-half:]}"
