// `Bun.spawn` gives children the environment that Bun started with, which was before the job's was known.

const { apply } = Reflect;
const { isArray } = Array;

/** Makes `process.env` the default environment of `Bun.spawn` and `Bun.spawnSync`. */
export function passEnvironmentOn(): void {
  for (const name of ["spawn", "spawnSync"] as const) {
    const withEnvironment = new Proxy(Bun[name], {
      apply(target, self, args: ({ env?: unknown } | undefined)[]): unknown {
        // The options follow a command, or else hold it.
        const at = isArray(args[0]) ? 1 : 0;
        args[at] = { ...args[at], env: args[at]?.env ?? process.env };
        return apply(target, self, args);
      },
    });
    Reflect.set(Bun, name, withEnvironment);
  }
}
