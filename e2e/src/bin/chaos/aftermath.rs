//! What must hold in the cluster and the file store once the load has stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use sandglass_crds::{Execution, names};
use sandglass_e2e::{Cluster, Mcp, json};

use crate::load::{Call, FileChange};

const SETTLE_TIME: Duration = Duration::from_secs(120);

/// Looks until there is nothing to complain of, or time is up. Unlike `until`, it lets the other checks speak too.
async fn remaining(mut look: impl AsyncFnMut() -> Vec<String>) -> Vec<String> {
    let deadline = Instant::now() + SETTLE_TIME;
    loop {
        let complaints = look().await;
        if complaints.is_empty() || Instant::now() > deadline {
            return complaints;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Waits for every Execution to end, and gives each call its own.
pub async fn executions(cluster: &Cluster, name: &str, calls: &mut [Call]) -> Vec<String> {
    let mut all = Vec::new();
    let unfinished = remaining(async || {
        all = cluster.executions().containing(name).await;
        let open = all.iter().filter(|execution| execution.outcome().is_none());
        open.map(|execution| format!("Execution {} never ended", execution.name_any()))
            .collect()
    })
    .await;
    let mut by_call = BTreeMap::<String, Vec<Execution>>::new();
    for execution in all {
        let id = execution
            .spec
            .code
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("# ");
        by_call.entry(id.into()).or_default().push(execution);
    }
    for call in calls {
        call.executions = by_call.remove(&call.id).unwrap_or_default();
    }
    unfinished
}

/// Only a pool's worth of unused Pods, and one Pod for each session, may be left. Removes the latter.
pub async fn leaks(cluster: &Cluster, calls: &[Call], pool: usize) -> Vec<String> {
    let in_sessions = calls
        .iter()
        .filter(|call| call.in_session)
        .flat_map(|call| &call.executions);
    let ours: BTreeSet<_> = in_sessions.filter_map(ResourceExt::uid).collect();
    let statuses = calls
        .iter()
        .flat_map(|call| &call.executions)
        .filter_map(|it| it.status.as_ref());
    let used: BTreeSet<_> = statuses.filter_map(|status| status.pod.clone()).collect();
    let mut kept = Vec::new();
    let leaks = remaining(async || {
        let pods = cluster
            .sandboxes()
            .list(&ListParams::default())
            .await
            .expect("Pods can be listed");
        let (mut pooled, mut sessions, mut leaks) = (0, BTreeSet::new(), Vec::new());
        kept.clear();
        for pod in pods {
            let label = |name| pod.labels().get(name);
            let is_accounted_for = if let Some(session) = label(names::SESSION_LABEL) {
                kept.extend(
                    label(names::EXECUTION_LABEL)
                        .filter(|uid| ours.contains(*uid))
                        .map(|_| pod.name_any()),
                );
                sessions.insert(session.clone())
            } else if label(names::STATE_LABEL).is_some_and(|state| state == names::POOLED) {
                pooled += 1;
                pooled <= pool && !used.contains(&pod.name_any())
            } else {
                false
            };
            if !is_accounted_for || pod.metadata.deletion_timestamp.is_some() {
                leaks.push(format!("Pod {} leaked: {:?}", pod.name_any(), pod.labels()));
            }
        }
        leaks
    })
    .await;
    for pod in kept {
        cluster
            .sandboxes()
            .delete(&pod, &DeleteParams::default())
            .await
            .expect("a session's Pod can be deleted");
    }
    leaks
}

/// Checks every file that a caller was told is kept or deleted. Gives their number, and those that are otherwise.
pub async fn files(mcp: &Mcp, calls: &[Call]) -> (usize, Vec<String>) {
    let mut promised = BTreeMap::<&str, Vec<FileChange>>::new();
    for call in calls {
        if let Some(conversation) = &call.conversation {
            let changes = promised.entry(conversation).or_default();
            changes.extend(call.file_changes.iter().cloned());
            if call.was_promised_its_file() {
                changes.push((call.id.clone(), Some(format!("{}\n", call.id))));
            }
        }
    }
    let mut lost = Vec::new();
    for (conversation, changes) in promised.iter().filter(|(_, it)| !it.is_empty()) {
        let links = links(mcp, conversation).await;
        for (name, expected) in changes {
            let content = match links.get(name) {
                Some(link) => mcp
                    .http
                    .get(link)
                    .send()
                    .await
                    .expect("the gateway answers")
                    .text()
                    .await
                    .ok(),
                None => None,
            };
            if content != *expected {
                lost.push(format!(
                    "the file {name} was acknowledged as {expected:?}, and is now {content:?}"
                ));
            }
        }
    }
    (promised.values().map(Vec::len).sum(), lost)
}

async fn links(mcp: &Mcp, conversation: &str) -> BTreeMap<String, String> {
    let (mut links, mut offset) = (BTreeMap::new(), Some(0));
    while offset.is_some() {
        let page = mcp
            .call(
                "list_files",
                json!({"conversation_id": conversation, "offset": offset}),
            )
            .await
            .ok();
        for file in page["files"].as_array().into_iter().flatten() {
            let [name, url] =
                ["name", "url"].map(|field| file[field].as_str().unwrap_or_default().to_owned());
            links.insert(name, url);
        }
        offset = page["next_offset"].as_u64();
    }
    links
}
