"""Builds the test index's wheels. Each has one module, which knows its `__version__`.

usage: wheels.py FOLDER
"""

import base64
import hashlib
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Wheel:
    name: str
    version: str = "1.0"
    requires: tuple[str, ...] = ()
    # The name of a console script, which prints the package's name and version.
    script: str | None = None
    padding_mib: int = 0


WHEELS = [
    Wheel("tiny-greeting", "1.0", requires=("tiny-words==1.0",), script="tiny-greet"),
    Wheel("tiny-greeting", "2.0", requires=("tiny-words==2.0",), script="tiny-greet"),
    Wheel("tiny-words", "1.0"),
    Wheel("tiny-words", "2.0"),
    # One for each way of installing, so that no way passes on another's work.
    Wheel("tiny-inline"),
    Wheel("tiny-pip"),
    Wheel("tiny-uv"),
    Wheel("tiny-magic"),
    Wheel("tiny-runner"),
    Wheel("tiny-project"),
    # Stands in for another version of a library that the `data` pool has imported already.
    Wheel("numpy", "1.0"),
    Wheel("tiny-huge", padding_mib=48),
    Wheel("tiny-denied"),
    Wheel("tiny-needs-denied", requires=("tiny-denied",)),
    # Asked for only while the index is down, so no cache has it.
    Wheel("tiny-uncached"),
]


def contents(wheel: Wheel, module: str, info: str) -> dict[str, bytes]:
    metadata = ["Metadata-Version: 2.1", f"Name: {wheel.name}", f"Version: {wheel.version}"]
    metadata += [f"Requires-Dist: {requirement}" for requirement in wheel.requires]
    source = [f"__version__ = {wheel.version!r}", "def main(): print(__name__, __version__)"]
    texts = {
        f"{module}/__init__.py": source,
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
    }
    if wheel.script:
        texts[f"{info}/entry_points.txt"] = ["[console_scripts]", f"{wheel.script} = {module}:main"]
    files = {path: "\n".join([*lines, ""]).encode() for path, lines in texts.items()}
    if wheel.padding_mib:
        files[f"{module}/padding"] = bytes(wheel.padding_mib << 20)
    return files


def record_line(path: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(data)}\n"


def build(wheel: Wheel, folder: Path) -> None:
    module = wheel.name.replace("-", "_")
    info = f"{module}-{wheel.version}.dist-info"
    files = contents(wheel, module, info)
    record = "".join(record_line(path, data) for path, data in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    with zipfile.ZipFile(folder / f"{module}-{wheel.version}-py3-none-any.whl", "w") as archive:
        for path, data in files.items():
            # A bare ZipInfo has a fixed date, so every build has the hash that the proxy may have cached.
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    for each in WHEELS:
        build(each, Path(sys.argv[1]))
