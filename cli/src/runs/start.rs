//! `kubectl sandglass run`.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    pin::pin,
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, PostParams},
};
use sandglass_crds::{Execution, ExecutionSpec, Runner, WorkspaceRef};
use tokio::signal::ctrl_c;

use super::{Printer, ending, request_cancel, until_finished};
use crate::ids::EndUser;

/// What the resource's schema allows. An installation's own limit is usually lower.
const MAX_TEXT_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: the program's own, or 124 (timed out), 125 (not run, or lost), \
130 (cancelled), 137 (out of memory or disk), 128+N (signal N)."
)]
pub struct Options {
    /// The program.
    file: PathBuf,
    /// A Runner's name or alias. The default is the Runner that has the file's extension.
    #[arg(short, long)]
    language: Option<String>,
    /// How long the program may run.
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// The memory limit.
    #[arg(long, value_name = "MIB")]
    memory: Option<u32>,
    /// Lets the program reach the network, where that is allowed.
    #[arg(long)]
    network: bool,
    /// Keeps /data between runs that give the same id.
    #[arg(short, long, value_name = "ID")]
    workspace: Option<String>,
    #[command(flatten)]
    user: EndUser,
    /// Makes it a background run, which may last longer. Add --detach not to wait for it.
    #[arg(long)]
    background: bool,
    /// Does not read standard input. Otherwise a pipe or file is read to its end before the run starts.
    #[arg(long)]
    no_stdin: bool,
    /// Prints the Execution's name, and does not wait.
    #[arg(short, long)]
    detach: bool,
}

/// Its own failures have an exit code that programs seldom use.
pub async fn run(client: anyhow::Result<Client>, options: Options) -> ExitCode {
    ExitCode::from(
        async { try_run(client?, options).await }
            .await
            .unwrap_or_else(|error| {
                eprintln!("error: {error:#}");
                ending::NOT_THE_PROGRAMS
            }),
    )
}

async fn try_run(client: Client, options: Options) -> anyhow::Result<u8> {
    let (executions, is_detached) = (Api::default_namespaced(client.clone()), options.detach);
    let spec = spec(client, options).await?;
    // Listening starts before the run exists, so that no Ctrl-C can leave it behind.
    let mut interrupt = pin!(ctrl_c());
    let _ = futures::poll!(&mut interrupt);
    let name = create(&executions, "run", spec).await?;
    if is_detached {
        println!("{name}");
        return Ok(0);
    }

    let mut printer = Printer::default();
    let mut finished = pin!(until_finished(&executions, &name, |status| printer.show(status)));
    let ended = tokio::select! {
        ended = &mut finished => ended,
        _ = interrupt => {
            eprintln!("sandglass: cancelling {name}; press Ctrl-C again to stop waiting");
            tokio::select! {
                ended = async { request_cancel(&executions, &name).await?; finished.await } => ended,
                _ = ctrl_c() => return Ok(ending::INTERRUPTED),
            }
        }
    };
    // As in `run ... | head`: nobody is left to read the output.
    if ended.as_ref().is_err_and(|error| error.is::<io::Error>()) {
        request_cancel(&executions, &name).await?;
    }
    let status = ended?;
    ending::remark(&status).inspect(|remark| eprintln!("{remark}"));
    Ok(ending::exit_code(&status))
}

/// Gives the new Execution's name. That is chosen here, so a repeated request cannot make a second run.
pub async fn create(
    executions: &Api<Execution>,
    prefix: &str,
    spec: ExecutionSpec,
) -> anyhow::Result<String> {
    let execution = Execution::new(
        &format!("{prefix}-{:010x}", rand::random::<u64>() >> 24),
        spec,
    );
    executions
        .create(&PostParams::default(), &execution)
        .await
        .context("cannot create an Execution")?;
    Ok(execution.name_any())
}

async fn spec(client: Client, options: Options) -> anyhow::Result<ExecutionSpec> {
    let path = options.file.display();
    let code = File::open(&options.file).map_err(Into::into).and_then(text);
    let code = code.with_context(|| format!("cannot read {path}"))?;
    ensure!(!code.is_empty(), "{path} is empty");
    let language = match options.language {
        Some(language) => language,
        None => {
            let runners = Api::<Runner>::all(client)
                .list(&ListParams::default())
                .await;
            language_of(
                &options.file,
                &runners
                    .context("cannot list the Runners; give --language")?
                    .items,
            )?
        }
    };
    let has_stdin = !options.no_stdin && !io::stdin().is_terminal();
    Ok(ExecutionSpec {
        language,
        code,
        stdin: has_stdin
            .then(|| text(io::stdin()))
            .transpose()
            .context("cannot pass on standard input")?,
        timeout_seconds: options.timeout,
        memory_mb: options.memory,
        network: options.network,
        workspace: options.workspace.map(|id| WorkspaceRef {
            id,
            ..WorkspaceRef::default()
        }),
        stream_output: true,
        background: options.background,
        user: options.user.end_user,
        ..ExecutionSpec::default()
    })
}

fn text(source: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_TEXT_BYTES,
        "it is larger than {} MiB",
        MAX_TEXT_BYTES >> 20
    );
    String::from_utf8(bytes).context("it is not UTF-8 text")
}

/// As with aliases, the older Runner wins.
fn language_of(file: &Path, runners: &[Runner]) -> anyhow::Result<String> {
    let extension = file.extension().unwrap_or_default();
    let owners = runners.iter().filter(|it| {
        it.spec
            .extensions
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it))
    });
    match owners.min_by_key(|runner| runner.creation_timestamp()) {
        Some(runner) => Ok(runner.name_any()),
        None => {
            let known: Vec<_> = runners
                .iter()
                .flat_map(|it| &it.spec.extensions)
                .map(String::as_str)
                .collect();
            bail!(
                "no Runner has the extension of {} (they have: {}); give --language",
                file.display(),
                known.join(", ")
            )
        }
    }
}
