//! The few programs that the contract needs in each language.

pub struct Sample {
    /// Runs `$COMMAND` in a shell that shares its standard streams, and exits as that does.
    pub shell: &'static str,
    /// Does not parse, on its second line.
    pub broken: &'static str,
    pub session: Option<SessionSample>,
}

pub struct SessionSample {
    pub set_variable: &'static str,
    /// Prints 42 if the variable is there.
    pub print_variable: &'static str,
    /// Prints `waiting`, and then waits for minutes.
    pub wait: &'static str,
}

const PYTHON: Sample = Sample {
    shell: "import os, sys\nsys.exit(os.waitstatus_to_exitcode(os.system(os.environ['COMMAND'])))",
    broken: "x = 1\nx = = 2\n",
    session: Some(SessionSample {
        set_variable: "kept = 42",
        print_variable: "print(kept)",
        wait: "import time\nprint('waiting')\ntime.sleep(600)",
    }),
};

const BASH: Sample = Sample {
    shell: r#"sh -c "$COMMAND""#,
    broken: "x=1\nfi\n",
    session: Some(SessionSample {
        set_variable: "kept=42",
        print_variable: "echo $kept",
        wait: "sh -c 'echo waiting; exec sleep 600'",
    }),
};

const JAVASCRIPT: Sample = Sample {
    shell: r#"import { spawnSync } from "node:child_process";
process.exit(spawnSync("sh", ["-c", process.env.COMMAND], { stdio: "inherit", env: process.env }).status);"#,
    broken: "let x = 1;\nlet = = 2;\n",
    session: Some(SessionSample {
        set_variable: "let kept = 42;",
        print_variable: "console.log(String(kept));",
        wait: "console.log('waiting');\nawait new Promise((done) => setTimeout(done, 600000));",
    }),
};

const C: Sample = Sample {
    shell: r#"#include <stdlib.h>
#include <sys/wait.h>
int main(void) { int status = system(getenv("COMMAND")); return WEXITSTATUS(status); }"#,
    broken: "int main(void) {\n  int x = = 2;\n}\n",
    session: None,
};

const GO: Sample = Sample {
    shell: r#"package main
import ("os"; "os/exec")
func main() {
    shell := exec.Command("sh", "-c", os.Getenv("COMMAND"))
    shell.Stdin, shell.Stdout = os.Stdin, os.Stdout
    shell.Run()
    os.Exit(shell.ProcessState.ExitCode())
}"#,
    broken: "package main\nfunc main() { x := := 2 }\n",
    session: None,
};

const R: Sample = Sample {
    shell: r#"quit(status = system(Sys.getenv("COMMAND")))"#,
    broken: "x <- 1\nx <- <- 2\n",
    session: None,
};

const JAVA: Sample = Sample {
    shell: r#"public class Main {
    public static void main(String[] arguments) throws Exception {
        System.exit(new ProcessBuilder("sh", "-c", System.getenv("COMMAND")).inheritIO().start().waitFor());
    }
}"#,
    broken: "public class Main {\n  int x = = 2;\n}\n",
    session: None,
};

const RUST: Sample = Sample {
    shell: r#"use std::{env, process};
fn main() {
    let status = process::Command::new("sh").arg("-c").arg(env::var("COMMAND").unwrap()).status();
    process::exit(status.unwrap().code().unwrap());
}"#,
    broken: "fn main() {\n  let x = = 2;\n}\n",
    session: None,
};

static SAMPLES: [(&str, Sample); 10] = [
    ("bash", BASH),
    ("c", C),
    ("cpp", C),
    ("go", GO),
    ("java", JAVA),
    ("javascript", JAVASCRIPT),
    ("python", PYTHON),
    ("r", R),
    ("rust", RUST),
    ("typescript", JAVASCRIPT),
];

pub fn of(language: &str) -> &'static Sample {
    let found = SAMPLES.iter().find(|(name, _)| *name == language);
    &found
        .unwrap_or_else(|| panic!("{language} needs a sample in {}", file!()))
        .1
}

/// The languages whose images `cargo xtask test` has built for this suite, each with its image.
pub fn languages() -> Vec<(String, String)> {
    let list = crate::cluster::variable("SANDGLASS_LANGUAGE_IMAGES");
    let pair = |entry: &str| {
        let (language, image) = entry.split_once('=').expect("LANGUAGE=IMAGE");
        (language.to_owned(), image.to_owned())
    };
    list.split(' ').map(pair).collect()
}
