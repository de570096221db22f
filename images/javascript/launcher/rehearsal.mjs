// A small program, run before the call so that the module loader, the formatter and the streams are loaded.
import { readFileSync } from "node:fs";
import "node:fs/promises";
import "node:path";

console.log("warming up", 1, [{ size: readFileSync(import.meta.filename, "utf8").length }]);
console.error("%s", "warming up");
