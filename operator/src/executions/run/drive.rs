//! Takes a run through its stages.

use std::time::Duration;

use sandglass_crds::SessionAction;
use tracing::Instrument;

use super::acquired::Acquired;
use super::admitted::Admitted;
use super::adopted::Adopted;
use super::claimed::{Claimed, NotDelivered};
use super::common::Run;
use super::delivered::Delivered;
use super::finished::Finished;
use super::planned::Planned;
use super::{prepared_pod, session};
use crate::executions::verdict::Verdict;
use crate::sandbox::Connection;

/// Until the code is sent another Pod can be tried, but not without end.
const MAX_PODS: usize = 12;
/// Releasing a sandbox costs CPU on the node, so it is put off until the caller has its result.
const RELEASE_DELAY: Duration = Duration::from_millis(100);

/// `adopted` is what was taken over from an earlier leader, if that had claimed a Pod for the run.
pub async fn drive(mut run: Run, adopted: Option<Adopted>) {
    let span = run.span.clone();
    let connection = through_stages(&mut run, adopted).instrument(span).await;
    if let Some(connection) = connection {
        tokio::spawn(async {
            tokio::time::sleep(RELEASE_DELAY).await;
            connection.release().await;
        });
    }
    prepared_pod::prepare_next(&mut run).await;

    let contested = run.writer.contested();
    drop(run);
    if let Some(writer) = contested {
        let lost = Verdict::lost("an operator claimed it and then lost its lease");
        writer.finish_if_abandoned(lost).await;
    }
}

/// Returns the run's connection, if that is still open.
async fn through_stages(run: &mut Run, adopted: Option<Adopted>) -> Option<Connection> {
    let delivered = match adopted {
        Some(adopted) => adopted.resume(run).await,
        None if run.status.pod.is_some() => {
            Err(Verdict::lost("its Pod was gone when the operator started again").into())
        }
        None => launch(run).await,
    };
    let finished = match delivered {
        Ok(delivered) => delivered.follow(run).await,
        Err(finished) => finished,
    };
    finished.record(run).await
}

async fn launch(run: &mut Run) -> Result<Delivered, Box<Finished>> {
    let admitted = Admitted::admit(run).await?;
    if run.execution.spec.session == Some(SessionAction::End) {
        return Err(Finished::without_pod(
            session::end(run).await,
            admitted.guards,
        ));
    }
    let mut planned = Planned::plan(admitted, run).await?;
    for _ in 0..MAX_PODS {
        let acquired = Acquired::acquire(planned, run).await?;
        let attempt = async { Claimed::claim(acquired, run).await?.deliver(run).await };
        planned = match attempt.await {
            Ok(delivered) => return Ok(delivered),
            Err(NotDelivered::Finished(finished)) => return Err(finished),
            Err(NotDelivered::PodGone(planned)) => *planned,
        };
    }
    let cause = format!("{MAX_PODS} sandboxes in a row were gone before they had the code");
    Err(Finished::without_pod(
        Verdict::unavailable(cause),
        planned.guards,
    ))
}
