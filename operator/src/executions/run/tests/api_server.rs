//! An API server that holds one Execution, and honours `resourceVersion` as the real one does.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request, Response};
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use sandglass_crds::Execution;
use serde_json::{Value, json};

/// Each way, so that a crash can come between a write and its answer.
const LATENCY: Duration = Duration::from_millis(1);

#[derive(Clone, Default)]
pub struct ApiServer(Arc<Mutex<Value>>);

impl ApiServer {
    /// Replaces the Execution with a new one.
    pub fn create(&self, spec: Value) {
        let uid = format!("{:x}", rand::random::<u64>());
        let metadata =
            json!({"name": "run", "namespace": "team", "uid": uid, "resourceVersion": "1"});
        *self.0.lock().unwrap() = json!({"apiVersion": "sandglass.dev/v1alpha1", "kind": "Execution", "metadata": metadata, "spec": spec});
    }

    pub fn execution(&self) -> Execution {
        serde_json::from_value(self.0.lock().unwrap().clone()).unwrap()
    }

    pub fn client(&self) -> Client {
        let server = self.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let server = server.clone();
            async move {
                let method = request.method().clone();
                let body = request.into_body().collect_bytes().await.unwrap();
                tokio::time::sleep(LATENCY).await;
                let (code, answer) = server.answer(&method, &body);
                tokio::time::sleep(LATENCY).await;
                let body = Body::from(answer.to_string().into_bytes());
                Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
            }
        });
        Client::new(service, "team")
    }

    fn answer(&self, method: &Method, body: &[u8]) -> (u16, Value) {
        let failure = |code, reason| (code, json!(Status::failure(reason, reason).with_code(code)));
        let mut stored = self.0.lock().unwrap();
        match *method {
            Method::GET => (200, stored.clone()),
            Method::PUT => {
                let update: Value = serde_json::from_slice(body).unwrap();
                let version = stored["metadata"]["resourceVersion"]
                    .as_str()
                    .unwrap()
                    .to_owned();
                if update["metadata"]["resourceVersion"] != version {
                    return failure(409, "Conflict");
                }
                stored["status"] = update["status"].clone();
                stored["metadata"]["resourceVersion"] = json!(version + "+");
                (200, stored.clone())
            }
            _ => failure(404, "NotFound"),
        }
    }
}
