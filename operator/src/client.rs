//! The connection to the API server.

use std::time::Duration;

use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::client::{ConfigExt, UpgradeConnectionError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

/// No single request may take longer. Watches and exec streams are not single requests.
const REQUEST_TIME: Duration = Duration::from_secs(10);

/// Unlike kube's default client, this one sends small writes at once, which an exec stream needs to
/// avoid 40 ms stalls, and never repeats a request on its own.
pub async fn connect() -> anyhow::Result<Client> {
    let config = Config::infer().await?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(REQUEST_TIME));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let http = legacy::Client::builder(TokioExecutor::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace))
}

/// Gives a request its deadline.
pub async fn timed<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(REQUEST_TIME, request)
        .await
        .unwrap_or_else(|late| Err(kube::Error::Service(late.into())))
}

/// The status code, if the API server answered.
pub fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(code)) => {
            Some(code.as_u16())
        }
        _ => None,
    }
}

/// The API server's own words where there are any.
pub fn reason(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}
