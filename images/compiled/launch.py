"""The launcher of C, C++, Java, R and Rust. Its argument is the language."""

import sys

from _compiled.launcher import main

main(sys.argv[1])
