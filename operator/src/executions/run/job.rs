//! A job that has not been sent. Sending it takes a claim, and uses up both.

use sandglass_protocol::{Access, Job, Request};

use crate::executions::status_writer::Claim;
use crate::sandbox::{Connection, ConnectionError};

pub struct PendingJob(Job);

impl PendingJob {
    pub fn new(job: Job) -> Self {
        Self(job)
    }

    pub fn output_chars(&self) -> usize {
        self.0.output_chars
    }

    /// The time limit of installing, if it asks for packages.
    pub fn install_seconds(&self) -> Option<u32> {
        (self.0.install.as_ref()?.timeout_ms / 1000).try_into().ok()
    }

    /// Gives it the grant for the Pod that it is about to go to.
    pub fn set_access(&mut self, access: Option<Access>) {
        self.0.access = access;
    }

    /// Has the supervisor remove the files that it was not just sent.
    pub fn prune(&mut self) {
        self.0.prune = true;
    }

    /// This is the only place where code enters a sandbox.
    pub async fn send(
        self,
        _: Claim,
        connection: &mut Connection,
        stdin: &str,
    ) -> Result<(), ConnectionError> {
        let request = Request::Job(Box::new(self.0));
        connection.send(&request, stdin.as_bytes()).await
    }
}
