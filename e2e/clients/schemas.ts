// Compiles every tool's schemas with Ajv in strict mode, under both drafts, and checks results against them.
//
// Standard input is {tools, results: [{tool, structured}]}.

import assert from "node:assert/strict";
import { json } from "node:stream/consumers";

import { Ajv, type Schema } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";

interface Input {
  tools: { name: string; inputSchema: Schema; outputSchema: Schema }[];
  results: { tool: string; structured: unknown }[];
}

const { tools, results } = (await json(process.stdin)) as Input;
const complain = (...words: unknown[]): never => assert.fail(words.join(" "));
const options = { strict: true, logger: { log: complain, warn: complain, error: complain } };

for (const ajv of [new Ajv(options), new Ajv2020(options)]) {
  const outputs = new Map(tools.map((tool) => [tool.name, ajv.compile(tool.outputSchema)]));
  for (const tool of tools) ajv.compile(tool.inputSchema);
  for (const { tool, structured } of results) {
    const validate = outputs.get(tool);
    assert.ok(validate, `${tool} is not listed`);
    assert.ok(validate(structured), `${tool}: ${ajv.errorsText(validate.errors)}`);
  }
}
