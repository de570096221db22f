//! `run`, `logs` and `cancel`. They work on Executions, with the user's own rights, and need no gateway.

mod ending;
mod follow;
mod output;
mod start;

use anyhow::Context;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use sandglass_crds::{Execution, Outcome};
use serde_json::json;

pub use follow::until_finished;
use output::Printer;
pub use start::{Options as RunOptions, create, run};

#[derive(clap::Args)]
pub struct LogsOptions {
    /// The Execution.
    name: String,
    /// Goes on printing until the run ends.
    #[arg(short, long)]
    follow: bool,
}

#[derive(clap::Args)]
pub struct CancelOptions {
    /// The Execution.
    name: String,
}

pub async fn logs(executions: &Api<Execution>, options: LogsOptions) -> anyhow::Result<()> {
    let (name, mut printer) = (&options.name, Printer::default());
    let found = executions
        .get(name)
        .await
        .with_context(|| format!("cannot read the Execution {name}"))?;
    let mut status = found.status.unwrap_or_default();
    printer.show(&status)?;
    if options.follow && status.outcome.is_none() {
        status = until_finished(executions, name, |status| printer.show(status)).await?;
    }
    if status.outcome.is_none() && !found.spec.stream_output {
        eprintln!(
            "{name} has no `streamOutput`, so its output comes when it ends; --follow waits for that"
        );
    }
    ending::remark(&status).inspect(|remark| eprintln!("{remark}"));
    Ok(())
}

pub async fn cancel(executions: &Api<Execution>, options: CancelOptions) -> anyhow::Result<()> {
    let name = &options.name;
    match request_cancel(executions, name).await? {
        Some(outcome) => println!("{name} had already ended: {outcome}"),
        None => println!("{name} is being cancelled"),
    }
    Ok(())
}

/// Gives the outcome of a run that had already ended.
async fn request_cancel(
    executions: &Api<Execution>,
    name: &str,
) -> anyhow::Result<Option<Outcome>> {
    let patch = Patch::Merge(json!({"spec": {"cancel": true}}));
    let patched = executions
        .patch(name, &PatchParams::default(), &patch)
        .await;
    Ok(patched
        .with_context(|| format!("cannot cancel the Execution {name}"))?
        .outcome())
}
