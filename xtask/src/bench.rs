//! `cargo xtask bench`: provides what the benchmark compares with, and runs it.

use anyhow::Result;

use crate::{cargo, command, images, local, paths, shell::Run, tools, up};

/// llm-sandbox, pinned, and its driver.
const PEER: &str = "e2e/peer";

pub fn run(arguments: &[String]) -> Result<()> {
    cargo::build(&["bench"])?;
    let mut bench = command!(paths::binary("bench"));
    let measures_nothing = arguments
        .iter()
        .any(|word| matches!(word.as_str(), "publish" | "help" | "--help" | "-h"));
    if !measures_nothing {
        up::without_packages()?;
        tools::install(&["test"])?;
        tools::install_packages(tools::SERVERS)?;
        tools::install_python_packages(PEER)?;
        bench
            .envs(local::environment()?)
            .env("SANDGLASS_GO_TOOLCHAIN", images::extra::go_toolchain()?);
    }
    bench.args(arguments).run()
}
