// Parses the caller's code without running it. Types are stripped, never checked.
import type { Diagnostic } from "./shared/protocol.cjs";

// Taken now, because a session's program may replace them.
const { AggregateError, String } = globalThis;

// A session's later call may use an import, and shows a last value that has no effect.
const transpiler = new Bun.Transpiler({
  target: "bun",
  trimUnusedImports: false,
  deadCodeElimination: false,
  // Otherwise its present value is written into the code.
  define: { "process.env.NODE_ENV": "process.env.NODE_ENV" },
});

/** The JavaScript for `source`. Throws if that does not parse. */
export function transpile(source: string, entry: string): string {
  return transpiler.transformSync(source, /\.[jt]sx$/.test(entry) ? "tsx" : "ts");
}

/** The JavaScript for `source`, or its syntax errors in order. */
export function check(source: string, entry: string): string | Diagnostic[] {
  try {
    return transpile(source, entry);
  } catch (error) {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    return errors.map(describe);
  }
}

function describe(error: unknown): Diagnostic {
  if (!(error instanceof BuildMessage)) return { line: 0, column: 0, message: String(error) };
  const { message, position } = error;
  return { line: position?.line ?? 0, column: position?.column ?? 0, message };
}
