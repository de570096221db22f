//! JavaScript and TypeScript sessions take whatever a script takes.

use sandglass_e2e::{Cluster, Outcome, json};

use crate::notebook::Notebook;

const SCRIPTS: [&str; 2] = ["javascript", "typescript"];

async fn notebook(language: &'static str) -> Notebook {
    Notebook::new(Cluster::connect().await.mcp(), language)
}

/// Requires that the statements print `expected` as a one-shot run, as one call, and as a call each.
async fn prints_however_it_is_split(language: &'static str, statements: &[&str], expected: &str) {
    let notebook = notebook(language).await;
    let shape =
        "export interface Shape { side: number }\nexport const area = (it: Shape) => it.side ** 2;";
    let more = json!({"additional_files": [{"filename": "shape.ts", "content": shape}]});
    let whole = statements.join("\n");

    let mut printed = String::new();
    for statement in statements {
        printed += notebook
            .run_with(statement, more.clone())
            .await
            .ok()
            .has("stderr", "")
            .stdout();
    }
    assert_eq!(printed, expected, "{language}");
    notebook
        .run_with(&whole, more.clone())
        .await
        .printed(expected);
    let one_shot = json!({"code": whole, "additional_files": more["additional_files"]});
    notebook
        .call("execute_code", one_shot)
        .await
        .printed(expected);
    notebook.end().await;
}

#[tokio::test]
async fn a_module_may_be_split_over_calls() {
    let statements = [
        "import path, { dirname } from 'node:path'; import { fileURLToPath } from 'node:url';",
        "const __filename = fileURLToPath(import.meta.url), __dirname = dirname(__filename);",
        "export function twice(n) { return later(n) * 2 }",
        "export const later = (n) => n + 1; export default class Box { static made = new Box() }",
        "for (var i = 0; i < 3; i++) { var { last = i } = {} }",
        "console.log(twice(i + last), Box.made instanceof Box, path.basename(__dirname), import.meta.main);",
        "console.log(base('/a/b'), (function () { return this })()); import { basename as base } from 'path';",
    ];
    for language in SCRIPTS {
        prints_however_it_is_split(language, &statements, "12 true data true\nb undefined\n").await;
    }
}

#[tokio::test]
async fn typescript_may_be_split_over_calls() {
    let statements = [
        "import { Shape, area } from './shape'; import type { Absent } from 'absent';",
        "import { Request } from 'express'; export interface Handler { (request: Request): Absent }",
        "export enum Colour { Red, Green }",
        "export const enum Size { Large = 3 }",
        "namespace Units { export const name = 'cm' }",
        "abstract class Held<T> { constructor(protected readonly held: T) {} }",
        "export class Box extends Held<Shape> { get area(): number { return area(this.held) } }",
        "console.log(Colour[Colour.Green], new Box({ side: Size.Large }).area, Units.name);",
        "using lock = { [Symbol.dispose]: () => console.log('released') };",
    ];
    prints_however_it_is_split("typescript", &statements, "Green 9 cm\nreleased\n").await;
}

#[tokio::test]
async fn nothing_that_a_program_declares_or_replaces_breaks_the_session() {
    for language in SCRIPTS {
        let notebook = notebook(language).await;
        notebook
            .run("if (require.main === module) console.log(__dirname)")
            .await
            .printed("/data\n");
        let mixed = "import 'node:os'; console.log(require('path').dirname(__filename))";
        notebook.run(mixed).await.printed("/data\n");
        notebook
            .run("'use strict'; undeclared = 1")
            .await
            .ended(Outcome::Error)
            .says("ReferenceError");

        let silence =
            "console.log = () => {}; process.stdout.end('ended'); process.stdout.write = null";
        notebook.run(silence).await.printed("ended");
        notebook
            .run("console.log(1); process.stdout.write('2')")
            .await
            .printed("1\n2");
        let exits =
            "try { process.exit(0) } catch (error) { console.error(error); process.exit(1) }";
        notebook.run(exits).await.printed("").has("stderr", "");

        let declares = "function process(rows) { return rows.length }
            const Promise = 1, JSON = 2, console = 3, require = 4, window = 5; var name = 6;";
        notebook.run(declares).await.printed("");
        // This library needs the real `process`, and looks for a `window`.
        let uses = "import pg from 'pg';
            process([new pg.Client()]) + Promise + ({ JSON }).JSON + console + require + window + name";
        notebook.run(uses).await.printed("22\n");

        let replaces = "globalThis.process.removeAllListeners();
            globalThis.Promise = globalThis.JSON = globalThis.Buffer = globalThis.setTimeout = null;
            Array.prototype.map = Array.prototype.push = String.prototype.split = null";
        notebook.run(replaces).await.printed("");
        notebook
            .run("throw new Error('oops')")
            .await
            .ended(Outcome::Error)
            .says("oops");
        notebook
            .run_with(
                "const sum = name + given; sum",
                json!({"variables": {"given": 1}}),
            )
            .await
            .printed("7\n");
        notebook.end().await;
    }
}

#[tokio::test]
async fn a_call_waits_for_callbacks_but_not_for_what_never_ends() {
    for language in SCRIPTS {
        let notebook = notebook(language).await;
        let rows = "const fs = require('fs'); fs.writeFileSync('d.csv', 'a\\n1\\n2\\n');
            fs.createReadStream('d.csv').pipe(require('csv-parser')()).on('data', ({ a }) => console.log(a))";
        notebook.run(rows).await.printed("1\n2\n");
        let background = "let ticks = 0; setInterval(() => ticks++, 10); setTimeout(() => {}, 600000);
            require('http').createServer((_, reply) => reply.end('served')).listen(8000, '127.0.0.1')";
        notebook
            .run(background)
            .await
            .printed("")
            .says("Await whatever must finish");
        let chain = "let left = 2;
            const countdown = setInterval(() => {
              console.log(left);
              if (--left > 0) return;
              clearInterval(countdown);
              require('child_process').exec('printf child', (_, out) => setTimeout(console.log, 20, out));
            }, 20);";
        notebook.run(chain).await.printed("2\n1\nchild\n");
        let request = "console.log(await (await fetch('http://127.0.0.1:8000')).text(), ticks > 0)";
        notebook.run(request).await.printed("served true\n");
        for text in ["a", "b"] {
            let lines = "require('readline').createInterface({ input: process.stdin }).on('line', console.log)";
            let lines = notebook
                .run_with(lines, json!({"stdin": format!("{text}\nend")}))
                .await;
            lines.printed(&format!("{text}\nend\n"));
        }
        let late = "setTimeout(() => { throw new Error('too late') }, 20)";
        notebook
            .run(late)
            .await
            .ended(Outcome::Error)
            .says("too late");
        notebook.end().await;
    }
}

#[tokio::test]
async fn changed_modules_and_a_changed_zone_take_effect() {
    for language in SCRIPTS {
        let notebook = notebook(language).await;
        for value in [1, 2] {
            let code = format!(
                "const {{ writeFileSync }} = require('fs');
                writeFileSync('a.cjs', 'exports.A = {value}');
                writeFileSync('b.mjs', 'export const B = {value}');
                if ({value} === 1) writeFileSync('via.mjs', `export * from './b.mjs'`);
                import {{ B }} from './via.mjs';
                console.log(require('./a.cjs').A, B)"
            );
            let result = notebook
                .run(&code)
                .await
                .printed(&format!("{value} {value}\n"));
            assert_eq!(
                result.text().contains("has changed"),
                value == 2,
                "{result:?}"
            );
        }
        let hours = "const { execSync } = require('child_process');
            console.log(new Date(0).getHours(), Number(execSync('date -d @0 +%H')))";
        notebook.run(hours).await.printed("0 0\n");
        for (zone, hour) in [("Asia/Tokyo", 9), ("US/Pacific", 16)] {
            let result = notebook
                .run_with(hours, json!({"environment": {"TZ": zone}}))
                .await;
            result.printed(&format!("{hour} {hour}\n"));
        }
        notebook.end().await;
    }
}
