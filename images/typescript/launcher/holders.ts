// Finds what keeps Bun's event loop alive. Bun has no list of its own, so this watches them being made.
import { ChildProcess } from "node:child_process";
import fs from "node:fs";
import { Server, Socket } from "node:net";

import type { Handle, Holder } from "./shared/background.cjs";

// Taken now, because the program may replace them.
const { Promise } = globalThis;
const { apply } = Reflect;

/** A handle, with the ways in which those of each kind say that they have ended. */
interface Watched extends Handle {
  closed?: boolean;
  destroyed?: boolean;
  exitCode?: number | null;
  signalCode?: string | null;
}

const made = new Map<Watched, Holder["kind"]>();

/** Those that this call made, and that have not ended. */
export function holders(): Holder[] {
  const found: Holder[] = [];
  for (const [handle, kind] of made) {
    if (handle.closed || handle.destroyed || typeof handle.exitCode === "number" || handle.signalCode) made.delete(handle);
    // The program may have replaced any method of arrays.
    else found[found.length] = { handle, kind };
  }
  return found;
}

/** What was made before a call does not hold it. */
export function forgetHolders(): void {
  for (const [handle] of made) handle.unref();
  made.clear();
}

/** Node's servers, datagram sockets and child processes are made by Bun's functions too. */
export function watchHolders(): void {
  watch(Bun, "serve", "server");
  watch(Bun, "listen", "server");
  watch(fs, "watch", "server");
  watch(Bun, "udpSocket", "connection");
  watch(Bun, "connect", "connection");
  watch(Socket.prototype, "connect", "connection");
  watch(Bun, "spawn", "process");
  after(Server.prototype, "listen", (server) => server.on("connection", (accepted) => add(accepted, "server")));
  after(ChildProcess.prototype, "spawn", (child) => {
    for (const it of [child, child.stdout, child.stderr]) if (it && "unref" in it) add(it, "process");
  });
}

/** Calls `then` with the object, after each call of its method. */
function after<T extends object>(prototype: T, method: string, then: (self: T) => void): void {
  const followed = new Proxy(Reflect.get(prototype, method) as () => unknown, {
    apply(target, self: T, args): unknown {
      const result: unknown = apply(target, self, args);
      then(self);
      return result;
    },
  });
  Reflect.set(prototype, method, followed);
}

function add(handle: Watched, kind: Holder["kind"]): Watched {
  made.set(handle, kind);
  return handle;
}

function watch(owner: object, name: string, kind: Holder["kind"]): void {
  const watched = new Proxy(Reflect.get(owner, name) as () => Watched | Promise<Watched>, {
    apply(target, self, args) {
      const result = apply(target, self, args) as Watched | Promise<Watched>;
      return result instanceof Promise ? result.then((it) => add(it, kind)) : add(result, kind);
    },
  });
  Reflect.set(owner, name, watched);
}
