//! What is particular to JavaScript and TypeScript.

use sandglass_e2e::json;

use crate::{SCRIPTS, files, run, run_with};

#[tokio::test]
async fn import_require_and_top_level_await_work_together_on_packages_and_files() {
    let code = r#"
        import { basename } from "node:path";
        import pg from "pg";
        import postgres from "postgres";
        import { twice } from "./lib/maths.mjs";
        const Papa = require("papaparse");
        const rows = require("fs").createReadStream(`${__dirname}/table.csv`).pipe(require("csv-parser")());
        for await (const row of rows) console.log(row.b);
        console.log(basename("/w/a.csv"), await Promise.resolve(twice(require("./three.cjs"))));
        console.log(typeof pg.Client, typeof postgres, Papa.parse("1,2").data[0][1]);"#;
    let additional = files(&[
        ("lib/maths.mjs", "export const twice = (n) => 2 * n;"),
        ("three.cjs", "module.exports = 3;"),
        ("table.csv", "a,b\n1,two\n"),
    ]);
    for language in SCRIPTS {
        let result = run_with(language, code, json!({"additional_files": additional})).await;
        result.printed("two\na.csv 6\nfunction function 2\n").has("stderr", "");
    }
}

#[tokio::test]
async fn require_works_with_top_level_await_and_children_run() {
    let code = r#"
        const { execFile } = require("child_process");
        process.stdout.write(await new Promise((done) => execFile("echo", ["kid"], (_, out) => done(out))));
        console.log(Buffer.from("ok").toString("hex"), require.main === module);"#;
    for language in SCRIPTS {
        run(language, code).await.printed("kid\n6f6b true\n").has("stderr", "");
    }
}

#[tokio::test]
async fn all_of_typescript_runs() {
    let code = r#"
        import { Shape, area } from "./shape";
        enum Colour { Red, Green }
        namespace Units { export const name = "cm"; }
        class Box<T> { constructor(private readonly held: T) {} get(): T { return this.held; } }
        const square = { side: 3 } satisfies Shape;
        console.log(Colour[Colour.Green], new Box(area(square)).get(), Units.name);"#;
    let shape = "export interface Shape { side: number }\nexport const area = (it: Shape) => it.side ** 2;";
    let more = json!({"additional_files": files(&[("shape.ts", shape)])});
    run_with("typescript", code, more).await.printed("Green 9 cm\n");
}
