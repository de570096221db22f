//! Usage by day and by user.

use reqwest::StatusCode;
use sandglass_e2e::{Cluster, ensure, json, kubectl, until};

use crate::support::{bash, column, delete, get, upload};

#[tokio::test]
async fn usage_outlasts_executions_and_an_erased_users_stays_in_the_total() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let app = cluster.scratch_caller(&namespace).await;
    let [ana, ben] = ["ana", "ben"].map(|user| app.as_user(user));
    upload(&ana, "c", "f", "12345").await;
    upload(&app, "c", "f", "12").await;
    bash(&ana, "c", "for i in $(seq 50000); do :; done", json!({}))
        .await
        .ok();
    bash(&ben, "c", "exit 1", json!({}))
        .await
        .has("exitCode", 1);
    ben.run("cobol", "refused, and so not counted")
        .await
        .refused("unknown language");
    let all = until("both runs are counted", async || {
        let all = get(&app, "/v1/usage").await;
        let users = all["users"].as_array().into_iter().flatten();
        let of_users: u64 = users
            .filter_map(|user| user["total"]["runs"].as_u64())
            .sum();
        ensure(all["total"]["runs"] == 2 && of_users == 2, &all).map(|()| all)
    })
    .await;
    assert_eq!(all["total"]["storedBytes"], 7);
    assert_eq!(
        all["days"].as_array().unwrap().last().unwrap()["storedBytes"],
        7
    );

    kubectl(&[
        "--namespace",
        &namespace.name,
        "delete",
        "executions",
        "--all",
    ])
    .ok()
    .await;
    let own = get(&ana, "/v1/usage").await;
    assert_eq!(column(&own["users"], "user"), ["ana"]);
    assert_eq!(
        [&own["total"]["runs"], &own["total"]["storedBytes"]],
        [1, 5]
    );
    assert!(own["total"]["cpuSeconds"].as_f64() > Some(0.0), "{own}");
    assert_eq!(
        get(&app, "/v1/usage?to=2020-01-01").await["days"],
        json!([])
    );
    let page = get(&app, "/v1/usage?limit=1").await;
    let rest = get(
        &app,
        &format!("/v1/usage?cursor={}", page["next_cursor"].as_str().unwrap()),
    )
    .await;
    assert_eq!(
        [
            column(&page["users"], "user"),
            column(&rest["users"], "user")
        ]
        .concat(),
        column(&all["users"], "user")
    );

    assert_eq!(delete(&app, "/v1/users/ana").await, StatusCode::NO_CONTENT);
    let after = get(&app, "/v1/usage").await;
    assert_eq!(column(&after["users"], "user"), ["ben"]);
    assert_eq!(
        [&after["total"]["runs"], &after["total"]["storedBytes"]],
        [2, 2]
    );
    assert_eq!(after["total"]["cpuSeconds"], all["total"]["cpuSeconds"]);
    assert_eq!(get(&ana, "/v1/usage").await["total"]["runs"], 0);
}
