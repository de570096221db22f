// Bun's part of a session. Only a session's first job loads this.
import { file, inspect, plugin, resolveSync } from "bun";
import { dlopen } from "bun:ffi";
import { closeSync, openSync } from "node:fs";
import { createRequire, isBuiltin, Module } from "node:module";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { isNativeError } from "node:util/types";

import { forgetHolders, holders, watchHolders } from "./holders.ts";
import { resolveInstalled } from "./packages.ts";
import { rereadWorkspace } from "./script.ts";
import { prepareCopies, startUpSettings } from "./shared/copies.cjs";
import { WORKSPACE, placeScript, script } from "./shared/location.cjs";
import type { Job } from "./shared/protocol.cjs";
import { serveInRealm } from "./shared/realm.cjs";
import type { Loader } from "./shared/session.cjs";
import { check } from "./syntax.ts";

// Taken now, because the program may replace them.
const { Object, Reflect, process } = globalThis;
const { cache } = require;

// What the transpiler declares for a module. A session has globals of these names.
const MODULE_PRELUDE =
  /var \{require\}=import\.meta;|var __(dir|file)name = "(input\.\w+)?"(, __filename = "[^"]*")?;/g;
// The transpiler moves lines and gives no source map, so these would point at the wrong ones.
const POSITIONS = /(?<=\bcall-\d+):\d+:\d+/g;

const libc = dlopen("libc.so.6", { dup2: { args: ["int", "int"], returns: "int" } }).symbols;

/** The files that were imported since they were last forgotten. `require.cache` leaves out those that threw. */
const imported = new Set<string>();

export function serve(first: Job): void {
  watchHolders();
  watchImports();
  // Bun's own would go on reading the first call's input.
  Reflect.set(console, Symbol.asyncIterator, () => createInterface(process.stdin)[Symbol.asyncIterator]());
  serveInRealm(first, {
    transpilerFor: (entry) => (source) => {
      const checked = check(source, entry);
      return typeof checked === "string" ? checked.replace(MODULE_PRELUDE, "") : checked;
    },
    prepare(job, source) {
      forgetHolders();
      readFrom(job.stdin);
      placeScript(job.entry);
      prepareCopies(source);
      Reflect.set(Bun, "main", job.entry);
      return startUpSettings(job);
    },
    loaderFor,
    loadedFiles: () => [...Object.keys(cache), ...imported],
    forget(path) {
      imported.delete(path);
      delete cache[path];
    },
    holders,
    inspect: (value) => inspect(value, { depth: 4 }),
    describe: (error) => ((isNativeError(error) && error.stack) || inspect(error)).replace(POSITIONS, ""),
  });
}

function watchImports(): void {
  const record = ({ path, importer }: Bun.OnResolveArgs): undefined => {
    try {
      if (importer.startsWith(`${WORKSPACE}/`)) imported.add(resolveSync(path, dirname(importer)));
    } catch {
      // Bun reports a missing file itself.
    }
  };
  void plugin({ name: "imports", setup: (build) => void build.onResolve({ filter: /^\./ }, record) });
}

function loaderFor(entry: string): Loader {
  const require = new Proxy(createRequire(script.standIn), {
    apply(target, _, [specifier]: [string]): unknown {
      if (!isBuiltin(specifier)) rereadWorkspace();
      return target(specifier);
    },
  });
  const meta = {
    url: script.url,
    path: entry,
    filename: entry,
    file: entry.slice(entry.lastIndexOf("/") + 1),
    dir: WORKSPACE,
    dirname: WORKSPACE,
    main: true,
    env: process.env,
    require,
    resolve: (specifier: string) => import.meta.resolve(specifier, script.standIn),
  };
  return {
    import(specifier, options) {
      if (!isBuiltin(specifier)) rereadWorkspace();
      const path = resolveInstalled(`${specifier}`, script.standIn) ?? resolveSync(`${specifier}`, WORKSPACE);
      imported.add(path);
      return import(path, options) as Promise<Record<string, unknown>>;
    },
    require,
    module: Object.assign(new Module(entry), { filename: entry }),
    meta,
  };
}

/** Makes the file standard input, for child processes too. */
function readFrom(path: string): void {
  const descriptor = openSync(path, "r");
  libc.dup2(descriptor, 0);
  closeSync(descriptor);
  Reflect.set(Bun, "stdin", file(path));
}
