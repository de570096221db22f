//! What is particular to JavaScript and TypeScript.

use sandglass_e2e::{Outcome, json, unique};

use crate::{SCRIPTS, corpus, file_names, files, mcp, run, run_with};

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
        result
            .printed("two\na.csv 6\nfunction function 2\n")
            .has("stderr", "");
    }
}

#[tokio::test]
async fn require_works_with_top_level_await_and_children_run() {
    let code = r#"
        const { execFile } = require("child_process");
        process.stdout.write(await new Promise((done) => execFile("echo", ["kid"], (_, out) => done(out))));
        console.log(Buffer.from("ok").toString("hex"), require.main === module);"#;
    for language in SCRIPTS {
        run(language, code)
            .await
            .printed("kid\n6f6b true\n")
            .has("stderr", "");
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
    let shape =
        "export interface Shape { side: number }\nexport const area = (it: Shape) => it.side ** 2;";
    let more = json!({"additional_files": files(&[("shape.ts", shape)])});
    run_with("typescript", code, more)
        .await
        .printed("Green 9 cm\n");
}

#[tokio::test]
async fn a_script_lives_in_the_workspace_whatever_its_package_json_says() {
    let code = r#"
        const fs = require("fs"), path = require("path");
        fs.writeFileSync("gen.cjs", "exports.V = 7");
        fs.mkdirSync("node_modules/pg", { recursive: true });
        fs.writeFileSync("node_modules/pg/index.js", "exports.whose = 'mine'");
        console.log(require("./gen.cjs").V, require("pg").whose, require("./index.js").whose);
        console.log(__dirname, path.dirname(__filename), path.resolve(__filename, ".."));
        console.log(require.main === module, fs.readFileSync(__filename, "utf8").includes("this very text"));
        fs.writeFileSync("/mnt/data/gen.mjs", "export const V = 8");
        import("./gen.mjs").then(({ V }) => console.log(V));"#;
    let additional = files(&[
        ("package.json", r#"{"type": "module"}"#),
        ("index.js", "export const whose = 'too'"),
    ]);
    for language in SCRIPTS {
        let more = json!({"additional_files": additional, "entrypoint_filename": "job.js"});
        let result = run_with(language, code, more).await;
        result
            .printed("7 mine too\n/data /data /data\ntrue true\n8\n")
            .has("stderr", "");
    }
}

#[tokio::test]
async fn a_module_lives_in_the_workspace_and_hides_no_file_of_its_name() {
    let code = r#"
        import { readFileSync, writeFileSync } from "node:fs";
        import { dirname } from "node:path";
        import { fileURLToPath } from "node:url";
        const __filename = fileURLToPath(import.meta.url);
        const __dirname = dirname(__filename);
        const namesake = __filename.split("/").at(-1);
        writeFileSync(new URL(namesake, import.meta.url), "exports.V = 7");
        console.log(__dirname, import.meta.dirname, (await import(`./${namesake}`)).V);
        console.log(readFileSync(new URL(import.meta.url), "utf8").includes("this very text"));"#;
    let more = json!({"additional_files": files(&[("package.json", r#"{"type": "commonjs"}"#)])});
    for (language, entry) in [("javascript", "index.js"), ("typescript", "index.ts")] {
        let result = run_with(language, code, more.clone()).await;
        let result = result.printed("/data /data 7\ntrue\n").has("stderr", "");
        assert_eq!(file_names(&result), [entry]);
    }
}

#[tokio::test]
async fn a_script_can_start_itself_as_a_worker_and_as_a_child() {
    let code = r#"
        const { Worker, isMainThread, parentPort } = require("worker_threads");
        const report = () => `${__dirname} ${require("./gen.cjs") + given}`;
        if (!isMainThread) parentPort.postMessage(report());
        else if (process.send) process.send(report(), () => process.disconnect());
        else {
          require("fs").writeFileSync("gen.cjs", "module.exports = 40");
          new Worker(__filename).on("message", (text) => {
            console.log("worker", text);
            require("child_process").fork(__filename).on("message", (text) => console.log("child", text));
          });
        }"#;
    for language in SCRIPTS {
        let result = run_with(language, code, json!({"variables": {"given": 2}})).await;
        result
            .printed("worker /data 42\nchild /data 42\n")
            .has("stderr", "");
    }
}

#[tokio::test]
async fn the_environment_sets_the_zone_and_reaches_every_child() {
    let code = r#"
        const command = ["date", "-d", "@1782864000", "+%H%Z"];
        console.log(new Date(1782864000e3).getHours());
        process.stdout.write(require("child_process").execSync(command.join(" ")));
        if (process.versions.bun) {
          process.stdout.write(Bun.spawnSync(command).stdout);
          process.stdout.write(await Bun.spawn({ cmd: command }).stdout.text());
          await Bun.$`${command}`;
        }"#;
    for (language, children) in [("javascript", 1), ("typescript", 4)] {
        let result = run_with(language, code, json!({"environment": {"TZ": "US/Pacific"}})).await;
        result.printed(&format!("17\n{}", "17PDT\n".repeat(children)));
    }
}

#[tokio::test]
async fn node_heeds_settings_that_it_reads_at_start_up() {
    let code = "console.log(total.toLocaleString(), typeof gc, __dirname, `${require('fs').readFileSync(0)}`)";
    let environment = json!({"LC_ALL": "de_DE.UTF-8", "NODE_OPTIONS": "--expose-gc"});
    let more = json!({"environment": environment, "variables": {"total": 1234.5}, "stdin": "in"});
    run_with("javascript", code, more)
        .await
        .printed("1.234,5 function /data in\n");
}

#[tokio::test]
async fn a_last_value_that_nobody_printed_gets_a_note() {
    const NOTE: &str = "Print it with console.log";
    for language in SCRIPTS {
        let ends_in_a_value = "const rows = [1, 2];\nrows.slice(0, 1); // the first";
        run(language, ends_in_a_value)
            .await
            .printed("")
            .has("stderr", "")
            .says(NOTE);
        let result = run(language, "require('fs').writeFileSync('a.txt', 'a')")
            .await
            .printed("");
        assert!(!result.text().contains(NOTE), "{result:?}");
    }
    let failed = run("javascript", "const rows = [];\nrows.head()")
        .await
        .ended(Outcome::Error);
    assert!(
        failed.stderr().contains("index.js:2\nrows.head()\n"),
        "{failed:?}"
    );
}

#[tokio::test]
async fn typescript_makes_documents() {
    let code = r#"
        import { Document, Packer, Paragraph } from "docx";
        import ExcelJS from "exceljs";
        import { PDFDocument } from "pdf-lib";
        import PptxGenJS from "pptxgenjs";
        const report = new Document({ sections: [{ children: [new Paragraph("Sales")] }] });
        await Bun.write("a.docx", await Packer.toBuffer(report));
        const deck = new PptxGenJS();
        deck.addSlide().addText("Sales", { x: 1, y: 1 });
        await deck.writeFile({ fileName: "a.pptx" });
        const book = new ExcelJS.Workbook();
        book.addWorksheet("Sales").addRow(["north", 42]);
        await book.xlsx.writeFile("a.xlsx");
        const pdf = await PDFDocument.create();
        pdf.addPage().drawText("Sales");
        await Bun.write("a.pdf", await pdf.save());
        const sheet = (await new ExcelJS.Workbook().xlsx.readFile("a.xlsx")).getWorksheet("Sales");
        const pages = (await PDFDocument.load(await Bun.file("a.pdf").bytes())).getPageCount();
        console.log(sheet.getCell("B1").value, pages);"#;
    let result = run("typescript", code).await.printed("42 1\n");
    assert_eq!(file_names(&result), ["a.docx", "a.pdf", "a.pptx", "a.xlsx"]);
}

#[tokio::test]
async fn the_corpus_does_the_same_in_a_session() {
    for language in SCRIPTS {
        let id = unique("corpus");
        for program in corpus::JAVASCRIPT {
            let mut more = json!({"stdin": "one\ntwo\n"});
            more["environment"] = program
                .environment
                .iter()
                .map(|(name, value)| (*name, *value))
                .collect();
            let expected = run_with(language, program.code, more.clone()).await;
            (more["conversation_id"], more["keep_state"]) = (json!(id), json!(true));
            let result = run_with(language, program.code, more).await;
            assert_eq!(file_names(&result), file_names(&expected), "{result:?}");
            result
                .has("stdout", expected.stdout())
                .has("exitCode", expected["exitCode"].clone());
        }
        mcp()
            .await
            .call(
                "end_session",
                json!({"language": language, "conversation_id": id}),
            )
            .await
            .ok();
    }
}
