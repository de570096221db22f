"""Aims half of Schemathesis's requests at conversations, files and runs that exist, as random ids name none.

Appends the name of each operation that succeeds to the file that $SUCCESSES names.
"""

import functools
import os
from collections import Counter
from typing import Any

import requests
import schemathesis
from schemathesis import Case, HookContext, Response

BASE = os.environ["SANDGLASS_URL"].removesuffix("/mcp")
USER = os.environ["FUZZED_USER"]
CONVERSATION, FILE = "chat", "table.csv"
DELETING = {"delete_file", "erase_conversation", "erase_user"}

calls: Counter[str] = Counter()


def send(method: str, path: str, user: str, body: str) -> requests.Response:
    """Makes a request of our own, which must succeed."""
    headers = {"Authorization": f"Bearer {os.environ['SANDGLASS_TOKEN']}", "Sandglass-User": user}
    response = requests.request(method, BASE + path, headers=headers, data=body, timeout=90)
    assert response.ok, response.text
    return response


@functools.cache
def store_file(user: str) -> None:
    """Gives the user a conversation with a file."""
    send("PUT", f"/v1/conversations/{CONVERSATION}/files/{FILE}", user, "a,b\n1,2\n")


@functools.cache
def finished_run() -> str:
    """The name of a run that has printed and made a file."""
    body = '{"language": "bash", "code": "echo out; echo err >&2; echo 1 > made.txt"}'
    return str(send("POST", "/v1/runs", USER, body).json()["execution"])


def name_of(case: Case[Any]) -> str:
    """The case's operationId."""
    return str(case.operation.definition.raw["operationId"])


@schemathesis.hook
def before_call(context: HookContext, case: Case[Any], kwargs: dict[str, object]) -> None:
    """Replaces the ids, and leaves the query and most of the body as they were generated."""
    name = name_of(case)
    calls[name] += 1
    if name == "execute_code":
        # All runs are one user's, so that the test can end what they leave.
        case.headers["Sandglass-User"] = USER
        if calls[name] % 16 == 1 and isinstance(case.body, dict):
            case.body.pop("snippet_name", None)
            case.body.update(language="bash", code="echo 1 | tee made.txt")
    elif calls[name] % 2 == 1:
        # What is to be deleted belongs to a new user each time.
        user = f"{name}-{calls[name]}" if name in DELETING else USER
        store_file(user)
        real = {"id": CONVERSATION, "name": FILE, "user": user, "execution": finished_run()}
        case.path_parameters = {key: real[key] for key in case.path_parameters}
        case.headers["Sandglass-User"] = user
        case.headers.pop("Sandglass-Conversation", None)
    elif name == "erase_user" and case.path_parameters.get("user") == USER:
        # Schemathesis reuses ids from earlier replies, and the other operations still need this user.
        case.path_parameters["user"] = "nobody"


@schemathesis.hook
def after_call(context: HookContext, case: Case[Any], response: Response) -> None:
    """Records a success."""
    if response.status_code < 300:
        with open(os.environ["SUCCESSES"], "a") as successes:
            print(name_of(case), file=successes)
