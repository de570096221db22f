// Makes Bun load the script as a file of /data.
import { plugin, resolveSync } from "bun";
import { createRequire, isBuiltin } from "node:module";

import { WORKSPACE, prepend, script } from "./shared/location.cjs";
import { transpile } from "./syntax.ts";

/**
 * Runs `source` in place of `original`, the file's text.
 * A script that mentions neither modules nor its folder gets no plugin, and pays nothing.
 */
export function hookScript(original: string, source: string): void {
  // Bun declares `__dirname` for a script that uses it without declaring it.
  if (source.includes("__dirname") && /\bvar __dirname = ""/.test(transpile(source, script.path))) {
    source = prepend(`__dirname = "${WORKSPACE}"`, source);
  }
  if (/\bimport\.meta\b(?!\.(url|main))/.test(source) && transpile(source, script.path).includes("import.meta")) {
    source = prepend(`for (const key of ["dir", "dirname"]) import.meta[key] = "${WORKSPACE}"`, source);
  }
  if (source === original && !/\b(import|export|require)\b/.test(source)) return;
  plugin({
    name: "workspace",
    setup(build) {
      build.onResolve({ filter: /./ }, ({ path, importer, kind }) =>
        importer === script.path ? resolveInWorkspace(path, kind) : undefined,
      );
      if (source === original) return;
      build.onLoad({ filter: new RegExp(`^${RegExp.escape(script.path)}$`) }, () => ({ contents: source }));
    },
  });
}

function resolveInWorkspace(specifier: string, kind: string): { path: string } | undefined {
  if (isBuiltin(specifier) || /^bun(:|$)/.test(specifier)) return undefined;
  try {
    rereadWorkspace();
    const isRequire = kind.startsWith("require");
    return { path: isRequire ? createRequire(script.standIn).resolve(specifier) : resolveSync(specifier, WORKSPACE) };
  } catch {
    // Bun then tries from the script's own folder, and reports the failure at the script's line.
    return undefined;
  }
}

/** Bun keeps a folder's listing until it fails to find a file there, and /data was empty when Bun started. */
export function rereadWorkspace(): void {
  for (const absent of ["./.sandglass-absent", "./node_modules/.sandglass-absent"]) {
    try {
      resolveSync(absent, WORKSPACE);
    } catch {
      // The failure is the point.
    }
  }
}
