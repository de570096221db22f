"""Builds the test registry's npm packages and publishes them. Each exports its `version`.

usage: publish.py HOST:PORT USER:PASSWORD
"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection
from urllib.parse import quote


@dataclass
class Package:
    name: str
    version: str = "1.0.0"
    dependencies: dict[str, str] = field(default_factory=dict)
    # Whether it is an ES module that `require` cannot resolve.
    import_only: bool = False


PACKAGES = [
    Package("@tiny/words"),
    Package("tiny-common", "1.0.0", {"@tiny/words": "^1.0.0"}),
    Package("tiny-common", "2.0.0", {"@tiny/words": "^1.0.0"}),
    Package("tiny-module", import_only=True),
    Package("tiny-shell"),
    Package("tiny-project"),
    Package("tiny-denied"),
    Package("tiny-needs-denied", dependencies={"tiny-denied": "^1.0.0"}),
    # Asked for only while the registry is down, so no cache has it.
    Package("tiny-uncached"),
]


def manifest_of(package: Package) -> dict[str, object]:
    common = {"name": package.name, "version": package.version, "dependencies": package.dependencies}
    if package.import_only:
        return {**common, "type": "module", "exports": {"import": "./index.js"}}
    return {**common, "main": "index.js"}


def tarball_of(package: Package) -> bytes:
    """It holds no date, so every build has the hash that the proxy may have cached."""
    export = "export const version" if package.import_only else "exports.version"
    source = "".join(f"require({name!r});\n" for name in package.dependencies)
    source += f"{export} = {package.version!r};\n"
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in {"package.json": json.dumps(manifest_of(package)), "index.js": source}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(packed.getvalue(), mtime=0)


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def publish(package: Package, address: str, login: str) -> None:
    """Sends the request that `npm publish` would, which takes a second to start each time."""
    tarball = tarball_of(package)
    file = f"{package.name.split('/')[-1]}-{package.version}.tgz"
    dist = {
        "tarball": f"http://{address}/{package.name}/-/{file}",
        "integrity": f"sha512-{encoded(hashlib.sha512(tarball).digest())}",
        "shasum": hashlib.sha1(tarball).hexdigest(),
    }
    document = {
        "name": package.name,
        "dist-tags": {"latest": package.version},
        "versions": {package.version: {**manifest_of(package), "dist": dist}},
        "_attachments": {file: {"data": encoded(tarball), "length": len(tarball)}},
    }
    headers = {"Authorization": f"Basic {encoded(login.encode())}", "Content-Type": "application/json"}
    registry = HTTPConnection(address)
    registry.request("PUT", f"/{quote(package.name, safe='@')}", json.dumps(document), headers)
    answer = registry.getresponse()
    if answer.status != HTTPStatus.CREATED:
        sys.exit(f"publishing {package.name} got {answer.status}: {answer.read().decode()}")


if __name__ == "__main__":
    for each in PACKAGES:
        publish(each, sys.argv[1], sys.argv[2])
