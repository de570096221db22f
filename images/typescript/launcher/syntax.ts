// Parses the caller's code without running it. Types are stripped, never checked.

/** A syntax error. Positions count from 1, and 0 is unknown. */
export interface Diagnostic {
  line: number;
  column: number;
  message: string;
  excerpt: string;
}

const transpiler = new Bun.Transpiler({ target: "bun" });

/** The syntax errors in `source`, in order. */
export function syntaxErrors(source: string, entry: string): Diagnostic[] {
  try {
    transpiler.transformSync(source, /\.[jt]sx$/.test(entry) ? "tsx" : "ts");
    return [];
  } catch (error) {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    return errors.map(describe);
  }
}

function describe(error: unknown): Diagnostic {
  if (!(error instanceof BuildMessage)) return { line: 0, column: 0, message: String(error), excerpt: "" };
  const { message, position } = error;
  return {
    line: position?.line ?? 0,
    column: position?.column ?? 0,
    message,
    excerpt: position?.lineText.slice(0, 200) ?? "",
  };
}
