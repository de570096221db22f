//! Runs made as kubectl makes them, without the gateway.

use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use sandglass_crds::{Execution, ExecutionStatus};
use serde_json::{Value, json};

use crate::{unique, until};

/// The Executions of one namespace.
#[derive(Clone)]
pub struct Executions {
    pub api: Api<Execution>,
}

impl Executions {
    /// Creates an Execution with this spec, and gives its name.
    pub async fn start(&self, spec: Value) -> String {
        let spec = serde_json::from_value(spec).expect("a valid Execution spec");
        let execution = Execution::new(&unique("test"), spec);
        self.api
            .create(&PostParams::default(), &execution)
            .await
            .expect("the Execution is admitted")
            .name_any()
    }

    /// Creates an Execution with this spec, and waits for its end.
    pub async fn run(&self, spec: Value) -> ExecutionStatus {
        self.finished(&self.start(spec).await).await
    }

    /// Waits for the run to end in any way.
    pub async fn finished(&self, name: &str) -> ExecutionStatus {
        self.reaches(name, "ends", |status| status.outcome.is_some())
            .await
    }

    /// Waits for a run with `streamOutput` to print `text`, which shows that its code has started.
    pub async fn prints(&self, name: &str, text: &str) -> ExecutionStatus {
        let printed =
            |status: &ExecutionStatus| status.stdout.as_ref().is_some_and(|it| it.contains(text));
        self.reaches(name, &format!("prints {text:?}"), printed)
            .await
    }

    /// Waits for a status that `holds`. A final status that does not is a failure at once.
    pub async fn reaches(
        &self,
        name: &str,
        what: &str,
        holds: impl Fn(&ExecutionStatus) -> bool,
    ) -> ExecutionStatus {
        until(&format!("Execution {name} {what}"), async || {
            let status = self
                .api
                .get(name)
                .await
                .map_err(|error| error.to_string())?
                .status
                .unwrap_or_default();
            if holds(&status) {
                return Ok(status);
            }
            assert!(
                status.outcome.is_none(),
                "Execution {name} ended, and never {what}: {status:#?}"
            );
            Err(format!("{status:?}"))
        })
        .await
    }

    /// Waits for an Execution whose code contains `mark`. This finds the run of a call that has not returned.
    pub async fn find(&self, mark: &str) -> Execution {
        until(
            &format!("an Execution has {mark:?} in its code"),
            async || {
                self.containing(mark)
                    .await
                    .pop()
                    .ok_or_else(|| "none".into())
            },
        )
        .await
    }

    /// The Executions whose code contains `mark`.
    pub async fn containing(&self, mark: &str) -> Vec<Execution> {
        let all = self
            .api
            .list(&kube::api::ListParams::default())
            .await
            .expect("Executions can be listed");
        all.into_iter()
            .filter(|execution| execution.spec.code.contains(mark))
            .collect()
    }

    pub async fn cancel(&self, name: &str) {
        let patch = Patch::Merge(json!({"spec": {"cancel": true}}));
        self.api
            .patch(name, &PatchParams::default(), &patch)
            .await
            .expect("the Execution can be cancelled");
    }
}
