// Lets `require` and `import` find the conversation's packages and the Runner's.
import { plugin, resolveSync } from "bun";
import { createRequire } from "node:module";

import { layerFor } from "./shared/layers.cjs";

// Bun calls the plugin again while the plugin resolves.
let isResolving = false;

/** Call this before adding any other plugin, as the first answer counts. Without a mirror it does nothing. */
export function findPackages(): void {
  if (!process.env.SANDGLASS_PACKAGES) return;
  plugin({
    name: "packages",
    setup(build) {
      build.onResolve({ filter: /^[^./]/ }, ({ path, importer, kind }) => {
        const resolved = resolveInstalled(path, importer, kind);
        return resolved ? { path: resolved } : undefined;
      });
    },
  });
}

/** The file that the specifier means, if it names an installed package that Bun would not find. */
export function resolveInstalled(specifier: string, importer: string, kind = "import"): string | undefined {
  const layer = !isResolving && layerFor(specifier, importer);
  if (!layer) return undefined;
  // Bun keeps a folder's listing until it fails to find a file there.
  for (const absent of ["./.sandglass-absent", "./node_modules/.sandglass-absent"]) {
    try {
      resolveSync(absent, layer);
    } catch {
      // The failure is the point.
    }
  }
  isResolving = true;
  try {
    return kind.startsWith("require") ? createRequire(`${layer}/`).resolve(specifier) : resolveSync(specifier, layer);
  } finally {
    isResolving = false;
  }
}
