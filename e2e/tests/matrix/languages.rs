//! The languages that a chart value turns on. Their runs share one test, and so one upgrade of the release.

use sandglass_e2e::{Cluster, Mcp, Outcome, ToolResult, Value, json, launchers, unique};

/// One language, in one conversation.
struct Language {
    mcp: Mcp,
    name: &'static str,
    conversation: String,
}

impl Language {
    async fn new(cluster: &Cluster, name: &'static str) -> Self {
        cluster.warm(name, 1).await;
        Self {
            mcp: cluster.mcp(),
            name,
            conversation: unique(name),
        }
    }

    async fn run_with(&self, code: &str, mut more: Value) -> ToolResult {
        (more["language"], more["code"]) = (json!(self.name), json!(code));
        more["conversation_id"] = json!(self.conversation);
        self.mcp.execute(more).await
    }

    async fn run(&self, code: &str) -> ToolResult {
        self.run_with(code, json!({})).await
    }

    async fn upload(&self, filename: &str, content: &str) {
        let arguments =
            json!({"conversation_id": self.conversation, "filename": filename, "text": content});
        self.mcp.call("upload_file", arguments).await.ok();
    }

    /// Runs a program that is given every kind of input and one additional file, and that exits with 3.
    async fn run_with_inputs(&self, code: &str, entrypoint: &str, file: [&str; 2]) -> ToolResult {
        let inputs = json!({
            "stdin": "é\n", "variables": {"v": 5}, "environment": {"E": "e"}, "entrypoint_filename": entrypoint,
            "additional_files": [{"filename": file[0], "content": file[1]}],
        });
        self.run_with(code, inputs)
            .await
            .ended(Outcome::Error)
            .has("exitCode", 3)
            .has("stderr", "")
    }

    /// `valid` would fail if it ran, and `invalid` has an error on its second line.
    async fn validates(&self, valid: &str, invalid: &str) {
        let validate = |code| {
            self.mcp.call(
                "validate_code",
                json!({"language": self.name, "code": code}),
            )
        };
        validate(valid)
            .await
            .has("valid", true)
            .has("errors", json!([]));
        let result = validate(invalid).await.has("valid", false);
        assert!(
            result["errors"][0]["line"] == 2 && result["errors"][0]["column"].as_u64() > Some(0),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn r_java_and_rust_have_what_the_other_languages_have() {
    let cluster = Cluster::connect().await;
    let enabled = json!({"enabled": true});
    let release = cluster
        .reconfigure(json!({"runners": {"r": enabled, "java": enabled, "rust": enabled}}))
        .await;
    r(Language::new(&cluster, "r").await).await;
    java(Language::new(&cluster, "java").await).await;
    rust(Language::new(&cluster, "rust").await).await;
    release.restore().await;
}

async fn r(r: Language) {
    r.upload("sales.csv", "shop,sum\na,1\na,2\nb,4\n").await;
    let code = r#"
        suppressPackageStartupMessages(library(tidyverse))
        source("twice.R")
        variables <- jsonlite::fromJSON(Sys.getenv("SANDGLASS_VARIABLES"))
        sales <- read_csv("sales.csv", show_col_types = FALSE) |> group_by(shop) |> summarise(sum = sum(sum))
        cat(readLines("stdin"), twice(variables$v), Sys.getenv("E"), pivot_wider(sales, names_from = shop, values_from = sum)$a)
        plot(1:3)
        ggplot(sales, aes(shop, sum)) + geom_col()
        quit(status = 3)"#;
    let result = r
        .run_with_inputs(code, "job.R", ["twice.R", "twice <- function(x) 2 * x"])
        .await;
    let result = result.has("stdout", "é 10 e 3");
    // A failed run only links to its plots.
    result.file("figure-1.png");
    result.file("figure-2.png");

    let killed = r.run(
        "\u{feff}hist(1:9)\r\ninvisible(dev.off())\r\ncat('so far')\r\ntools::pskill(Sys.getpid(), 9)\r\n",
    );
    killed
        .await
        .ended(Outcome::Signalled)
        .has("stdout", "so far")
        .file("figure-3.png");
    let plotted = r.run("plot(1:4)").await.ok();
    assert_eq!(plotted.blocks("image").len(), 1, "{plotted:?}");
    r.run("cat(1)\nx <- )")
        .await
        .ended(Outcome::CompileError)
        .has("stdout", "")
        .says("line 2");
    r.run("library(shiny2)")
        .await
        .refused("cannot be installed")
        .says("ggplot2");
    r.validates("stop('ran')", "cat(1)\nx <- '\\d'").await;
}

async fn java(java: Language) {
    java.upload(
        "shapes/Square.java",
        "package shapes; public class Square { public static int side = 7; }",
    )
    .await;
    let code = r#"
        package com.example;
        import java.nio.file.*;
        import java.util.*;
        class First {}
        public class Solution {
            public static void main(String[] arguments) throws Exception {
                var json = Files.readString(Path.of(System.getenv("SANDGLASS_VARIABLES")));
                List unchecked = new ArrayList();
                unchecked.add(com.google.gson.JsonParser.parseString(json).getAsJsonObject().get("v"));
                System.out.print(new Scanner(System.in).next() + unchecked + System.getenv("E"));
                System.out.print(Helper.twice(shapes.Square.side) + " " + (Runtime.getRuntime().maxMemory() >> 30));
                System.exit(3);
            }
        }"#;
    let helper = "package com.example; class Helper { static int twice(int x) { return 2 * x; } }";
    // The last figure is the heap in whole GiB: most of the sandbox's memory, and not of the node's.
    java.run_with_inputs(code, "Job.java", ["Helper.java", helper])
        .await
        .has("stdout", "é[5]e14 1");

    let thrown = java
        .run("void main() {\n System.out.print(1);\n throw new Error();\n}")
        .await;
    thrown
        .ended(Outcome::Error)
        .has("stdout", "1")
        .says("Main.java:3");
    let more = json!({"additional_files": [{"filename": "B.java", "content": "\n\nimport org.junit.Test;"}]});
    let broken = java
        .run_with("class A {}", more)
        .await
        .ended(Outcome::CompileError);
    broken
        .says("line 3")
        .says("B.java: package org.junit")
        .says("cannot be downloaded");
    java.run("class A {}")
        .await
        .ended(Outcome::CompileError)
        .says("no class has a main method");
    java.validates(
        "void main() { throw new Error(); }",
        "void main() {\n int x = \"\";\n}",
    )
    .await;
}

async fn rust(rust: Language) {
    rust.upload("shapes.rs", "pub const SIDE: i32 = 7;").await;
    let code = r#"
        mod helper;
        mod shapes;
        use std::{env::var, fs, io, process, thread};
        fn main() {
            let unused = 1;
            let line = io::stdin().lines().next().unwrap().unwrap();
            let json = fs::read_to_string(var("SANDGLASS_VARIABLES").unwrap()).unwrap();
            let twice = thread::spawn(|| helper::twice(shapes::SIDE)).join().unwrap();
            println!("{line} {json} {} {twice}", var("E").unwrap());
            process::exit(3);
        }"#;
    let helper = ["helper.rs", "pub fn twice(x: i32) -> i32 { 2 * x }"];
    rust.run_with_inputs(code, "my job.rs", helper)
        .await
        .has("stdout", "é {\"v\":5} e 14\n");

    let overflow = "fn main() {\n println!(\"{}\", 255 + std::env::args().count() as u8);\n}";
    rust.run(overflow)
        .await
        .has("exitCode", 101)
        .says("main.rs:2:")
        .says("overflow");
    let aborted = rust
        .run("fn main() { println!(\"so far\"); std::process::abort() }")
        .await;
    aborted
        .ended(Outcome::Signalled)
        .says("SIGABRT")
        .has("stdout", "so far\n");

    let more = json!({"additional_files": [{"filename": "b.rs", "content": "\n\nuse rand::Rng;"}]});
    let broken = rust
        .run_with("mod b;\nfn main() {}", more)
        .await
        .ended(Outcome::CompileError);
    broken
        .says("line 3")
        .says("b.rs: unresolved import")
        .says("cannot be downloaded");
    let unlinked = rust
        .run("extern \"C\" { fn missing(); }\nfn main() { unsafe { missing() } }")
        .await;
    unlinked
        .ended(Outcome::CompileError)
        .says(": undefined reference to `missing'");
    rust.validates(
        "fn main() { panic!() }",
        "struct A; fn main() {\n assert_eq!(A, A);\n}",
    )
    .await;
}

#[tokio::test]
async fn their_launchers_keep_the_contract() {
    for (language, image) in launchers::languages() {
        launchers::check(&language, &image).await;
    }
}
