//! An installation that allows less memory than the Runners' default, and overcommits none.

use kube::ResourceExt;
use sandglass_crds::names;
use sandglass_e2e::{Cluster, json, until};

#[tokio::test]
async fn pools_have_the_largest_size_allowed_and_reserve_all_of_it() {
    let cluster = Cluster::connect().await;
    let values = json!({"limits": {"maxMemoryMb": 384}, "sandbox": {"overcommitMemory": false}, "canary": {"intervalSeconds": 0}});
    let mut values = crate::without_pools(values);
    values["runners"]["python"]["pools"] = json!([{"name": "plain", "min": 1, "max": 1}]);
    cluster.configure(values).await;

    let pod = until(
        "the only Python Pod is a small one",
        async || match &cluster.sandboxes_of("python").await[..] {
            [pod] if pod.labels()[names::MEMORY_LABEL] == "384" => Ok(pod.clone()),
            pods => Err(format!(
                "{:?}",
                pods.iter().map(ResourceExt::labels).collect::<Vec<_>>()
            )),
        },
    )
    .await;
    let resources = &json!(pod.spec)["containers"][0]["resources"];
    assert_eq!(
        [
            &resources["requests"]["memory"],
            &resources["limits"]["memory"]
        ],
        ["384Mi"; 2]
    );
    let run = cluster.mcp().python("print(1)").await.printed("1\n");
    assert_eq!(cluster.status_of(&run).await.pod, Some(pod.name_any()));
}
