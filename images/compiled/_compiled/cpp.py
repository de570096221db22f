"""C++."""

from .gcc import Gcc


def toolchain() -> Gcc:
    return Gcc("c++")
