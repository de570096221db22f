//! LibreChat's own code tools, from the package `@librechat/agents` as it is published.

#[allow(dead_code, reason = "this row signs with only one kind of key")]
#[path = "../settings/librechat/keys.rs"]
mod keys;

use sandglass_e2e::{Cluster, Program, http, json, unique};

#[tokio::test]
async fn librechats_tools_run_python_and_bash_on_an_attachment_and_get_a_chart() {
    let (cluster, key) = (Cluster::connect().await, keys::new_ed25519());
    let librechat = json!({"enabled": true, "publicKeys": [key.public_key_pem()]});
    let values = json!({"gateway": {"librechat": librechat}});
    let reconfigured = cluster.reconfigure(values).await;

    let url = format!("{}/librechat", cluster.mcp().base_url());
    // LibreChat is the caller `librechat` here, so the token of `default` is no API key.
    let list = http().get(format!("{url}/files/any"));
    let refused = list.header("x-api-key", cluster.mcp().token).send().await;
    assert_eq!(refused.unwrap().status(), 401);

    let seen = Program::new("node")
        .args(["e2e/librechat/tools.ts"])
        .env("LIBRECHAT_CODE_BASEURL", url)
        .env("CODE_TOKEN", keys::token(&key, &unique("user"), &json!({})))
        .env("no_proxy", "127.0.0.1,localhost")
        .json()
        .await;
    for (call, text, files) in [
        ("python", "stdout:\nSales 42\n", json!({"chart.png": "PNG"})),
        ("bash", "stdout:\n3 lines\n", json!({"copy.png": "PNG"})),
        ("fortran", "bash, c, cpp, go", json!(null)),
    ] {
        let has_text = seen[call]["text"].as_str().unwrap().contains(text);
        assert!(has_text && seen[call]["files"] == files, "{call}: {seen:#}");
    }
    reconfigured.restore().await;
}
