// Bun queues what `process.stdout.write` cannot put in the pipe at once. `process.exit`, a crash or a timeout
// drops that queue, and `console.log` overtakes it. So these streams write before they return.
import { writeSync } from "node:fs";

// Taken now, because the program may replace them.
const { Buffer } = globalThis;
const nextTick = process.nextTick.bind(process);

type Done = (error?: Error | null) => void;

/** Replaces the stream's `write` with one that blocks. */
export function writeAtOnce(stream: NodeJS.WriteStream, descriptor: number): void {
  stream.write = (chunk: Uint8Array | string, encoding?: BufferEncoding | Done, done?: Done): boolean => {
    const hasEncoding = typeof encoding === "string";
    writeAll(descriptor, typeof chunk === "string" ? Buffer.from(chunk, hasEncoding ? encoding : "utf8") : chunk);
    const callback = hasEncoding ? done : (encoding ?? done);
    if (callback) nextTick(callback);
    return true;
  };
}

function writeAll(descriptor: number, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.byteLength; ) {
    try {
      written += writeSync(descriptor, bytes, written);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      Bun.sleepSync(1);
    }
  }
}
