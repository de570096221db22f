"""Installs Python packages with uv, for a conversation or a Runner. docs/launchers.md has the contract.

A call waits for this program, so a module that only a failure or a shell needs is imported where it is used.
"""

# The exit code for a mirror that is down, EX_TEMPFAIL.
UNAVAILABLE = 75


class InstallError(Exception):
    """Nothing was installed. The text names the cause, for the caller."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
