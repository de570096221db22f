//! `kubectl sandglass erase`: through the gateway with a caller's token, or as an Erasure with the user's own rights.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ArgGroup;
use kube::{Api, Client, api::PostParams, runtime::wait::await_condition};
use reqwest::StatusCode;
use sandglass_crds::{Erasure, ErasureSpec};

use crate::{
    connect,
    ids::{self, EndUser},
    release::Release,
};

#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("what").args(["end_user", "conversation"]).required(true).multiple(true)),
    after_help = "Examples:
  kubectl sandglass erase --end-user ana                      all that is ana's
  kubectl sandglass erase --end-user ana --conversation ID    one of ana's conversations
  kubectl sandglass erase --conversation ID                   one that belongs to no user
  kubectl sandglass erase --end-user ana --direct --caller system:serviceaccount:chat:app"
)]
pub struct Options {
    #[command(flatten)]
    user: EndUser,
    /// The one conversation to erase.
    #[arg(long, value_name = "ID", value_parser = ids::parse)]
    conversation: Option<String>,
    /// Does not ask first.
    #[arg(short, long)]
    yes: bool,
    /// Creates the Erasure with your kubeconfig, for the caller that --caller names. It needs no token.
    #[arg(long)]
    direct: bool,
    /// In place of --caller: erases what was made with kubectl in the namespace.
    #[arg(long, requires = "direct")]
    no_caller: bool,
    /// The namespace of the caller's Executions. The default is the one that the gateway gives it now.
    #[arg(
        long,
        value_name = "NAMESPACE",
        requires = "direct",
        conflicts_with = "no_caller"
    )]
    caller_namespace: Option<String>,
    /// How long to wait for the operator.
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = connect::parse_duration, requires = "direct")]
    timeout: Duration,
}

pub async fn run(connection: &connect::Options, options: Options) -> anyhow::Result<()> {
    ensure!(
        options.yes || io::stdin().is_terminal(),
        "erasing cannot be undone, and there is no terminal to ask on; give --yes"
    );
    if options.direct {
        direct(connection, &options).await
    } else {
        through_gateway(connection, &options).await
    }
}

async fn through_gateway(connection: &connect::Options, options: &Options) -> anyhow::Result<()> {
    let gateway = connection.connect_as_caller().await?;
    let user = options.user.end_user.as_deref();
    let (route, id, owner) = match &options.conversation {
        Some(conversation) => ("conversations", conversation.as_str(), user),
        None => ("users", user.context("give --end-user")?, None),
    };
    let unsendable = |cause| anyhow!("{cause}; erase it with --direct");
    let url = gateway.url(["v1", route, id]).map_err(unsendable)?;
    let gateway = gateway.for_user(owner).map_err(unsendable)?;

    let subject = options.subject(&connection.describe_caller());
    options.confirm(&subject).await?;
    if gateway.delete(url).await?.status() == StatusCode::ACCEPTED {
        println!("nothing can reach {subject} any more, and the operator is still erasing it");
    } else {
        println!("erased {subject}");
    }
    Ok(())
}

async fn direct(connection: &connect::Options, options: &Options) -> anyhow::Result<()> {
    let (client, namespace) = caller_namespace(connection, options).await?;
    let owner = match connection.caller() {
        Some(caller) => format!("the caller {caller:?} in the namespace {namespace:?}"),
        None => format!("the namespace {namespace:?}"),
    };
    let subject = options.subject(&owner);
    options.confirm(&subject).await?;

    let spec = ErasureSpec {
        namespace,
        caller: connection.caller().map(Into::into),
        user: options.user.end_user.clone(),
        conversation: options.conversation.clone(),
    };
    let name = format!("erase-{:016x}", rand::random::<u64>());
    let erasures = Api::<Erasure>::all(client);
    erasures
        .create(&PostParams::default(), &Erasure::new(&name, spec))
        .await
        .context("cannot create an Erasure")?;
    let gone = await_condition(erasures, &name, |it: Option<&Erasure>| it.is_none());
    let cause = match tokio::time::timeout(options.timeout, gone).await {
        Ok(Ok(_)) => {
            // The operator keeps no record of an Erasure, so nobody can tell whether it found anything.
            println!("nothing is left of {subject}");
            return Ok(());
        }
        Ok(Err(error)) => format!("cannot be watched ({error})"),
        Err(_) => format!("is not done after {:?}", options.timeout),
    };
    bail!(
        "the Erasure {name} {cause}. It stays until the operator has carried it out; see `kubectl describe erasure {name}`"
    )
}

/// A caller's data is found by its name and its namespace together, so the wrong namespace would erase nothing.
async fn caller_namespace(
    connection: &connect::Options,
    options: &Options,
) -> anyhow::Result<(Client, String)> {
    ensure!(
        connection.caller().is_some() != options.no_caller,
        "--direct needs either --caller or --no-caller"
    );
    match (connection.caller(), &options.caller_namespace) {
        (Some(caller), None) => {
            let release = Release::find(connection)
                .await
                .context("cannot tell the caller's namespace; give --caller-namespace")?;
            let namespace = release.namespace_of(caller).to_owned();
            Ok((release.client, namespace))
        }
        (_, given) => {
            let client = connection.client().await?;
            let namespace = (given.as_deref().unwrap_or(client.default_namespace())).to_owned();
            Ok((client, namespace))
        }
    }
}

impl Options {
    /// What is erased, in words. Quoting an id also escapes its control codes.
    fn subject(&self, owner: &str) -> String {
        let parts = [
            ("conversation", &self.conversation),
            ("user", &self.user.end_user),
        ];
        let named = parts
            .into_iter()
            .filter_map(|(kind, id)| Some(format!("the {kind} {:?} of ", id.as_ref()?)));
        named.collect::<String>() + owner
    }

    async fn confirm(&self, subject: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        eprint!(
            "Erase {subject}, with all files, sessions and runs? This cannot be undone. [y/N] "
        );
        // On a thread of its own, so that a port-forward is served meanwhile.
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose());
        let answer = answer.await??.unwrap_or_default();
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "nothing was erased"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::{Cli, Command};

    fn subject(words: &[&str]) -> Option<String> {
        let parsed = Cli::try_parse_from([&["kubectl-sandglass", "erase"], words].concat());
        match parsed.ok()?.command {
            Command::Erase(options) => Some(options.subject("app")),
            _ => None,
        }
    }

    #[test]
    fn the_question_names_exactly_what_goes() {
        assert_eq!(
            subject(&["--end-user=ana"]).unwrap(),
            r#"the user "ana" of app"#
        );
        assert_eq!(
            subject(&["--end-user=ana", "--conversation=\x1b[2J"]).unwrap(),
            r#"the conversation "\u{1b}[2J" of the user "ana" of app"#
        );
    }

    #[test]
    fn a_missing_or_empty_id_never_widens_the_erasure() {
        for words in [
            &[][..],
            &["--user=ana"],
            &["--end-user=ana", "--conversation="],
            &["--end-user=", "--conversation=c"],
            &["--end-user=ana", "--caller-namespace=n"],
        ] {
            assert_eq!(subject(words), None, "{words:?}");
        }
    }
}
