"""Uploads a table, runs code and downloads a chart, with the client that the test has just generated.

Takes the gateway's address, and prints what it saw as JSON.
"""

import io
import json
import os
import sys

from sandglass_client import AuthenticatedClient
from sandglass_client.api.sandglass import execute_code, read_file, upload_file
from sandglass_client.models import RunRequest, RunRequestLanguage
from sandglass_client.types import File

CONVERSATION = "a chat/1"
PROGRAM = """
import os, pandas
sales = pandas.read_csv("in/sales.csv")
os.mkdir("out")
sales.plot(x="month").figure.savefig("out/chart.png")
print(sales.units.sum())
"""

with AuthenticatedClient(sys.argv[1], token=os.environ["SANDGLASS_TOKEN"]) as client:
    table = File(io.BytesIO(b"month,units\n1,12\n2,30\n"))
    stored = upload_file.sync(CONVERSATION, "in/sales.csv", client=client, body=table)
    request = RunRequest(language=RunRequestLanguage.PYTHON, code=PROGRAM, conversation_id=CONVERSATION)
    run = execute_code.sync(client=client, body=request)
    chart = read_file.sync(CONVERSATION, "out/chart.png", client=client)
    problem = read_file.sync(CONVERSATION, "absent.png", client=client)

report = {
    "uploaded": stored.file.name,
    "outcome": run.outcome,
    "stdout": run.stdout,
    "made": [file.name for file in run.files],
    "chart": chart.payload.read(8).hex(),
    "missing": problem.status,
}
json.dump(report, sys.stdout)
