"""Asks the mirror what it has refused, since uv sees only HTTP statuses."""

import json
import os
import socket
from typing import TypedDict

_TIMEOUT_SECONDS = 3
_MAX_BYTES = 65536


class Refusal(TypedDict):
    """Why a package was not served. If it is `partial`, only some versions were left out."""

    package: str
    kind: str
    message: str
    partial: bool


def take() -> list[Refusal]:
    """The refusals since the last time. A mirror that does not answer has none."""
    authority = os.environ["SANDGLASS_PYPI"].removeprefix("http://").rstrip("/")
    host, _, port = authority.partition(":")
    try:
        with socket.socket() as connection:
            connection.settimeout(_TIMEOUT_SECONDS)
            connection.connect((host, int(port)))
            # `http.client` is slow to import, and in HTTP/1.0 a body simply ends with the connection.
            connection.sendall(f"GET /-/refusals HTTP/1.0\r\nHost: {authority}\r\n\r\n".encode())
            with connection.makefile("rb") as response:
                head, _, body = response.read(_MAX_BYTES).partition(b"\r\n\r\n")
        return list(json.loads(body)) if head.split()[1:2] == [b"200"] else []
    except (OSError, ValueError):
        return []


def are_final(refusals: list[Refusal]) -> bool:
    """Whether a whole package was refused, and not just some of its versions."""
    return any(it["kind"] in ("denied", "age-unknown", "unknown") for it in refusals if not it["partial"])
