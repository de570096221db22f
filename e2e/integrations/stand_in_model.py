"""Runs the Python program on standard input, with a scripted model on loopback in place of OpenAI's.

The model calls execute_code once, and then answers with the tool's result. It speaks both of OpenAI's APIs.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Json = dict[str, Any]

# It outlasts the 5 s that the OpenAI Agents SDK waits by default.
PROGRAM = "sleep 5.5; echo -n $((6 * 7)) > answer.txt; echo The answer is $(< answer.txt)"
CALL = {"name": "execute_code", "arguments": json.dumps({"language": "bash", "code": PROGRAM})}


def check_tools(request: Json) -> None:
    """The application has fixed the conversation, so the model must not be asked for one."""
    tools = {tool["name"]: tool for tool in (each.get("function", each) for each in request["tools"])}
    arguments = tools["execute_code"]["parameters"]["properties"]
    assert "code" in arguments and "conversation_id" not in arguments, arguments


def chat_completion(request: Json) -> Json:
    """The next turn, in the Chat Completions API."""
    last = request["messages"][-1]
    message: Json
    if last["role"] == "tool":
        message, reason = {"content": json.dumps(last["content"])}, "stop"
    else:
        message, reason = {"tool_calls": [{"id": "1", "type": "function", "function": CALL}]}, "tool_calls"
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
    return {"object": "chat.completion", "choices": [choice]}


def response(request: Json) -> Json:
    """The next turn, in the Responses API."""
    last = request["input"][-1]
    item: Json
    if last.get("type") == "function_call_output":
        text = {"type": "output_text", "text": json.dumps(last["output"]), "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    else:
        item = {"type": "function_call", "call_id": "1", **CALL}
    return {"object": "response", "output": [{"id": "1", "status": "completed", **item}]}


class Model(BaseHTTPRequestHandler):
    """Answers one request for a turn."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        check_tools(request)
        turn = {"/chat/completions": chat_completion, "/responses": response}[self.path](request)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "1", "model": request["model"], **turn}).encode())


server = HTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}"
os.environ.update(
    OPENAI_BASE_URL=address,
    OPENAI_API_BASE=address,
    OPENAI_API_KEY="none",
    OPENAI_AGENTS_DISABLE_TRACING="true",
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
)
exec(compile(sys.stdin.read(), "example", "exec"), {"__name__": "__main__"})
