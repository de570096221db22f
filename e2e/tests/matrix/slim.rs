//! The example of an installation without the workbench.

use sandglass_e2e::{Cluster, Value, ensure, json, repository, until};

#[tokio::test]
async fn a_slim_image_runs_python_and_is_not_said_to_have_more() {
    let image =
        std::env::var("SANDGLASS_SLIM_IMAGE").expect("cargo xtask test matrix names the image");
    let example =
        std::fs::read(repository().join("examples/slim/values.yaml")).expect("the example");
    let mut values: Value = serde_yaml::from_slice(&example).expect("chart values");
    values["runners"]["python"]["image"] = json!(image);
    let cluster = Cluster::connect().await;
    let (reconfigured, mcp) = (cluster.reconfigure(values).await, cluster.mcp());

    let code = "import importlib.util, sqlite3; print(6 * 7, importlib.util.find_spec('pandas'))";
    until("the slim image serves Python", async || {
        let result = mcp.python(code).await;
        ensure(result["stdout"] == "42 None\n", result)
    })
    .await;
    mcp.execute(json!({"language": "python", "code": "6 * 7", "keep_state": true}))
        .await
        .printed("42\n");
    let tools = json!(mcp.tools().await).to_string();
    assert!(
        !tools.contains("pandas") && !tools.contains("soffice"),
        "{tools}"
    );
    reconfigured.restore().await;
}
