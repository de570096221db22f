"""Installs what the supervisor lists in $SANDGLASS_INSTALL, or else does what `pip` was asked."""

import errno
import json
import os
import signal
import sys

from . import InstallError

_NPM_INSTALLER = ("/usr/local/bin/node", "/opt/sandglass/installer/install.cjs")


def main() -> int:
    """Returns the exit code. The cause of a failure is the last thing printed."""
    # An install that `timeout` ends then cleans up after itself, as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if sys.argv[1:2] == ["pip"]:
            from . import pip_command

            pip_command.run(sys.argv[2:])
        else:
            _install_listed()
    except InstallError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except OSError as error:
        from . import failures

        print(failures.no_room() if error.errno == errno.ENOSPC else error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _install_listed() -> None:
    with open(os.environ["SANDGLASS_INSTALL"], "rb") as file:
        listed = json.load(file)
    if listed.get("pypi"):
        from . import operations

        operations.install(listed["target"], operations.Request(listed["pypi"]))
    if listed.get("npm"):
        os.execv("/usr/bin/flock", ["flock", listed["target"], *_NPM_INSTALLER])
