//! Our writes for one run, as the API server counts them.
//!
//! Its request metrics do not say who asked, but those of priority and fairness name the FlowSchema. So a
//! FlowSchema that matches only writes by our two ServiceAccounts makes an exact counter.

use anyhow::Result;
use sandglass_e2e::{NAMESPACE, Scratch, ensure, json, unique, until};

use crate::context::{Bench, python};
use crate::metrics::Scrape;
use crate::samples::Samples;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let account = |name| json!({"kind": "ServiceAccount", "serviceAccount": {"namespace": NAMESPACE, "name": name}});
    let schema = Scratch::create(json!({
        "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
        "kind": "FlowSchema",
        "metadata": {"name": unique("bench")},
        "spec": {
            // Just ahead of the one that ServiceAccounts otherwise have, and with its priority level.
            "matchingPrecedence": 8999,
            "priorityLevelConfiguration": {"name": "workload-low"},
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{
                "subjects": [account("sandglass-gateway"), account("sandglass-operator")],
                "resourceRules": [{
                    "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                    // All that we may write but the leader's Lease, which has nothing to do with runs.
                    "apiGroups": ["", "sandglass.dev", "events.k8s.io", "networking.k8s.io"],
                    "resources": ["*"],
                    "namespaces": ["*"],
                    "clusterScope": true,
                }],
            }],
        },
    }))
    .await;
    let count = async || {
        let scrape = Scrape::of(&bench.cluster.client, "/metrics").await?;
        anyhow::Ok(scrape.sum(
            "apiserver_flowcontrol_dispatched_requests_total",
            &schema.name,
        ))
    };
    until("the FlowSchema counts", async || {
        bench.call_at_rest(python("python")).await;
        let counted = count().await.map_err(|error| error.to_string())?;
        ensure(counted > 0.0, counted)
    })
    .await;

    bench.leader.at_rest().await;
    let mut before = count().await?;
    for _ in 0..bench.amount(3, 1) {
        bench.call(python("python")).await;
        // Read just after the reply, so if anything it is too high.
        samples.add("by-reply", count().await? - before);
        bench.leader.at_rest().await;
        let after = count().await?;
        samples.add("by-refill", after - before);
        before = after;
    }
    Ok(())
}
