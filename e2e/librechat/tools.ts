// Calls LibreChat's own code tools as its server does, and prints what they gave as JSON.
//
// LIBRECHAT_CODE_BASEURL is the API, and CODE_TOKEN a signed token for it.

import { Readable } from "node:stream";

import { createBashExecutionTool, createCodeExecutionTool, getCodeBaseURL } from "@librechat/agents";
import axios from "axios";
import FormData from "form-data";

interface FileReference {
  id: string;
  name: string;
  storage_session_id: string;
}

interface Result {
  /** What the model reads. */
  content: string;
  artifact: { session_id: string; files?: FileReference[] };
}

const PLOT = `import sys
import matplotlib.pyplot as plt
import pandas as pd
sales = pd.read_csv("/mnt/data/dane/sprzedaż.csv")
sales.plot.bar(x="month", title=sys.argv[1])
plt.savefig("/mnt/data/chart.png")
print(sys.argv[1], sales.amount.sum())`;

const COUNT = `python3 -c "print(len(open('/mnt/data/dane/sprzedaż.csv').readlines()), 'lines')"
cp /mnt/data/chart.png "/mnt/data/$1"`;

const headers = { Authorization: `Bearer ${process.env.CODE_TOKEN}` };
const server = axios.create({ baseURL: getCodeBaseURL(), headers, proxy: false });
const codeTool = createCodeExecutionTool({ authHeaders: headers });
const bashTool = createBashExecutionTool({ authHeaders: headers });

async function upload(filepath: string, content: string): Promise<FileReference> {
  const form = new FormData();
  form.append("kind", "user");
  form.append("file", Readable.from([content]), { filepath });
  const { data } = await server.post("/upload", form);
  const [{ fileId, filename }] = data.files;
  return { id: fileId, name: filename, storage_session_id: data.storage_session_id };
}

/** The first bytes of each file that a call made, by name. */
async function download({ artifact }: Result): Promise<Record<string, string>> {
  const starts: Record<string, string> = {};
  for (const file of artifact.files ?? []) {
    const path = `/download/${file.storage_session_id}/${file.id}`;
    const { data } = await server.get<Buffer>(path, { responseType: "arraybuffer" });
    starts[file.name] = data.toString("latin1", 1, 4);
  }
  return starts;
}

/** The agent's tool node adds the conversation's files to each call in this way. */
async function call(tool: typeof codeTool, args: object, files: FileReference[]): Promise<Result> {
  const toolCall = { type: "tool_call" as const, id: "call", name: tool.name, args, _injected_files: files };
  return (await tool.invoke(toolCall)) as Result;
}

const attachment = await upload("dane/sprzedaż.csv", "month,amount\nMay,40\nJune,2\n");
const python = await call(codeTool, { lang: "py", code: PLOT, args: ["Sales"] }, [attachment]);
const files = [attachment, ...(python.artifact.files ?? [])];
const bash = await call(bashTool, { command: COUNT, args: ["copy.png"] }, files);
const fortran = await call(codeTool, { lang: "f90", code: "end" }, []);

console.log(
  JSON.stringify({
    python: { text: python.content, files: await download(python) },
    bash: { text: bash.content, files: await download(bash) },
    fortran: { text: fortran.content },
  }),
);
