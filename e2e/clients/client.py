"""Drives the gateway with the official Python client, with and without a handshake, over both transports.

Takes the path of kubectl-sandglass, and prints what each connection saw as JSON.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

URL = os.environ["SANDGLASS_URL"]
TOKEN = os.environ["SANDGLASS_TOKEN"]


async def exercise(name: str, client: Client) -> dict[str, object]:
    """Lists the tools, runs a program, and makes a bad call."""
    messages: list[str] = []

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        del progress, total
        messages.append(message or "")

    async with client:
        listed = await client.list_tools()
        program = {"language": "python", "code": os.environ["PROGRAM"]}
        results = {
            "run": await client.call_tool("execute_code", program, progress_callback=on_progress),
            "refusal": await client.call_tool("execute_code", {"language": "cobol", "code": "1"}),
            "runners": await client.call_tool("list_runners"),
        }
        return {
            "name": name,
            "revision": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "progress": "".join(messages),
            **{key: result.model_dump(mode="json", by_alias=True) for key, result in results.items()},
        }


async def main() -> None:
    """Runs every combination at once."""
    environment = {"SANDGLASS_URL": URL, "SANDGLASS_TOKEN": TOKEN}
    stdio = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=environment)
    headers = {"authorization": f"Bearer {TOKEN}"}
    async with httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http:
        clients = {
            "handshake over http": Client(streamable_http_client(URL, http_client=http), mode="legacy"),
            "discovery over http": Client(streamable_http_client(URL, http_client=http), mode="auto"),
            "handshake over stdio": Client(stdio, mode="legacy"),
            "discovery over stdio": Client(stdio, mode="auto"),
        }
        json.dump(await asyncio.gather(*(exercise(*each) for each in clients.items())), sys.stdout)


asyncio.run(main())
