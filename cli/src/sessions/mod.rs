//! `kubectl sandglass sessions`: the kept interpreters, from their Pods.

mod session;

use anyhow::Context;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::ListParams};
use sandglass_crds::{Execution, names::SESSION_LABEL};
use session::Session;

use crate::{
    connect,
    ids::EndUser,
    release::Release,
    terminal::{self, Format},
};

/// Executions hold their code and output, so only this many are in memory at once.
const EXECUTIONS_PER_PAGE: u32 = 100;
const UNKNOWN: &str = "<unknown>";
const HEAD: [&str; 9] = [
    "NAMESPACE",
    "CALLER",
    "USER",
    "CONVERSATION",
    "LANGUAGE",
    "MEMORY",
    "AGE",
    "IDLE",
    "POD",
];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    user: EndUser,
    /// How to print them.
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

pub async fn run(connection: &connect::Options, options: Options) -> anyhow::Result<()> {
    let Release {
        client, settings, ..
    } = Release::find(connection).await?;
    let pods = Api::<Pod>::namespaced(client.clone(), &settings.sandbox.namespace)
        .list_metadata(&ListParams::default().labels(SESSION_LABEL))
        .await
        .context("cannot list the sandboxes' Pods")?;
    let mut sessions: Vec<_> = (pods.iter())
        .filter_map(|pod| Session::of(&pod.metadata))
        .collect();
    if !sessions.is_empty()
        && let Err(error) = learn_names(client, &mut sessions).await
    {
        eprintln!(
            "warning: cannot list the Executions, which say whose sessions these are: {error}"
        );
    }

    let matches = |wanted: Option<&str>, found: &Option<String>| {
        wanted.is_none() || wanted == found.as_deref()
    };
    sessions.retain(|session| {
        matches(connection.caller(), &session.caller)
            && matches(options.user.end_user.as_deref(), &session.user)
    });
    sessions.sort_by_key(|session| session.started);
    match options.output {
        Format::Json => terminal::print(&terminal::json(&sessions)?)?,
        Format::Table if sessions.is_empty() => eprintln!("No sessions found."),
        Format::Table => {
            let rows = sessions.iter().map(|it| row(it, Timestamp::now()));
            terminal::print(&terminal::table(HEAD, rows))?;
        }
    }
    Ok(())
}

async fn learn_names(client: Client, sessions: &mut [Session]) -> kube::Result<()> {
    let executions = Api::<Execution>::all(client);
    let mut wanted = ListParams::default().limit(EXECUTIONS_PER_PAGE);
    loop {
        let page = executions.list(&wanted).await?;
        for execution in &page {
            session::learn_from(execution, sessions);
        }
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => wanted = wanted.continue_token(&token),
            None => return Ok(()),
        }
    }
}

fn row(session: &Session, now: Timestamp) -> [String; 9] {
    let cell = |id: &Option<String>, may_exist: bool| match id {
        Some(id) => terminal::id(id),
        None if may_exist => UNKNOWN.into(),
        None => terminal::NONE.into(),
    };
    let since = |then| age(now.duration_since(then).as_secs());
    [
        cell(&session.namespace, true),
        cell(&session.caller, session.namespace.is_none()),
        cell(&session.user, session.has_user()),
        cell(&session.conversation, true),
        terminal::id(&session.language),
        (session.memory_mb).map_or(UNKNOWN.into(), |mb| format!("{mb}Mi")),
        since(session.started),
        if session.running {
            "running".into()
        } else {
            since(session.last_used)
        },
        session.pod.clone(),
    ]
}

/// A time such as `45s`, `12m` or `3h20m`. This machine's clock may be behind the cluster's.
fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
    }
}

#[cfg(test)]
mod tests {
    use kube::api::ObjectMeta;
    use sandglass_crds::{Principal, Tenant};
    use serde_json::{Value, json};

    use super::*;

    /// The line of a session that has been idle since 10:30, once it has seen these Executions.
    fn line(user: Option<&str>, executions: &[Value]) -> String {
        let principal = Principal {
            tenant: Tenant {
                namespace: "team".into(),
                caller: Some("app".into()),
            },
            user: user.map(Into::into),
        };
        let annotation = json!({
            "owner": principal.tenant.id(), "user": principal.user_id(),
            "started": "2026-03-01T08:40:00Z", "lastRun": "2026-03-01T10:30:00Z",
        });
        let pod: ObjectMeta = serde_json::from_value(json!({
            "name": "pod",
            "labels": {"sandglass.dev/runner": "python", "sandglass.dev/memory-mb": "512"},
            "annotations": {"sandglass.dev/session": annotation.to_string()},
        }))
        .unwrap();
        let mut sessions = [Session::of(&pod).unwrap()];
        for execution in executions {
            let execution = serde_json::from_value(execution.clone()).unwrap();
            session::learn_from(&execution, &mut sessions);
        }
        row(&sessions[0], "2026-03-01T11:00:00Z".parse().unwrap()).join(" ")
    }

    fn execution(user: Option<&str>, pod: &str, ended: Option<&str>) -> Value {
        json!({
            "metadata": {"namespace": "team"},
            "spec": {"language": "py", "code": "1", "caller": "app", "user": user, "workspace": {"id": "a\nb"}},
            "status": {"pod": pod, "outcome": ended.map(|_| "Ok"), "completionTime": ended},
        })
    }

    #[test]
    fn a_session_is_named_as_far_as_the_executions_that_are_left_allow() {
        let (ana, ended) = (Some("ana"), Some("2026-03-01T10:59:15Z"));
        for (user, executions, names, idle) in [
            (
                ana,
                vec![execution(ana, "pod", ended)],
                r#"team app ana "a\nb""#,
                "45s",
            ),
            (
                None,
                vec![execution(None, "pod", None), execution(None, "pod", ended)],
                r#"team app <none> "a\nb""#,
                "running",
            ),
            (
                ana,
                vec![execution(ana, "other", None)],
                "team app ana <unknown>",
                "30m",
            ),
            (
                ana,
                vec![execution(Some("ben"), "other", ended)],
                "team app <unknown> <unknown>",
                "30m",
            ),
            (
                None,
                vec![execution(ana, "other", ended)],
                "team app <none> <unknown>",
                "30m",
            ),
            (None, vec![], "<unknown> <unknown> <none> <unknown>", "30m"),
        ] {
            assert_eq!(
                line(user, &executions),
                format!("{names} python 512Mi 2h20m {idle} pod")
            );
        }
    }
}
