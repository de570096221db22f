//! The API is off unless the chart turns it on. This file's name sorts first, which spares it a rollout.

use reqwest::Method;
use sandglass_e2e::{Cluster, NAMESPACE, helm, json};

use super::client::{LibreChat, declared_routes, reply};

#[tokio::test]
async fn every_route_is_off_by_default() {
    let cluster = Cluster::connect().await;
    let values = helm(&["get", "values", NAMESPACE, "--output=json"]);
    if !values.json().await["gateway"]["librechat"].is_null() {
        cluster.configure(crate::without_pools(json!({}))).await;
    }
    let app = LibreChat::with_api_key(&cluster.mcp());
    for (method, path) in declared_routes() {
        let method = Method::from_bytes(method.as_bytes()).unwrap();
        let (status, body) = reply(app.request(method, &path)).await;
        let names_value = body.to_string().contains("gateway.librechat.enabled");
        assert!(status == 404 && names_value, "{path}: {status} {body}");
    }
}

#[tokio::test]
async fn the_chart_refuses_values_that_cannot_work() {
    for (value, cause) in [
        ("storage.type=none", "needs a file store"),
        (
            "gateway.librechat.publicKeys[0]=text",
            "publicKeys[0] must be a public key",
        ),
        ("gateway.librechat.caller=oidc:ann", "caller"),
    ] {
        let render = helm(&["template", NAMESPACE, "charts/sandglass"]);
        let values = ["--set", "gateway.librechat.enabled=true", "--set", value];
        render.args(values).run().await.failed_with(cause);
    }
}
