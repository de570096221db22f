//! The check that erasing a user leaves nothing in the store, for any back end.

use reqwest::StatusCode;
use sandglass_e2e::{Mcp, ensure, json, unique, until};

use super::{bash, delete, follow, get, start_job, upload};

/// `search` gives the names of the stored objects whose name or content has a text.
pub async fn nothing_is_left(app: &Mcp, search: impl AsyncFn(&str) -> Vec<String>) {
    let [
        user,
        chat,
        own_name,
        uploaded,
        replaced,
        made,
        printed,
        unfinished,
        common,
    ] = [
        "user",
        "chat",
        "name",
        "uploaded",
        "replaced",
        "made",
        "printed",
        "unfinished",
        "common",
    ]
    .map(unique);
    let (leaving, staying) = (app.as_user(&user), app.as_user(&unique("user")));
    upload(&leaving, &chat, &own_name, &replaced).await;
    upload(&leaving, &chat, &own_name, &uploaded).await;
    upload(&leaving, "second", "common.txt", &common).await;
    let kept = upload(&staying, "second", "common.txt", &common).await;
    // The output is long enough to be saved as a file too.
    bash(
        &leaving,
        &chat,
        &format!("echo {made} > made.txt; yes {printed} | head -5000"),
        json!({}),
    )
    .await
    .ok();
    // This run commits its file as the erasure stops it, in a conversation that has nothing stored yet.
    start_job(
        &leaving,
        "third",
        &format!("echo {unfinished} > late.txt"),
        json!({}),
    )
    .await;
    until("the user's run is counted", async || {
        let usage = get(&leaving, "/v1/usage").await;
        ensure(usage["total"]["runs"] == 1, usage)
    })
    .await;
    let stored = [
        &user, &chat, &own_name, &uploaded, &replaced, &made, &printed,
    ];
    for text in stored {
        assert!(
            !search(text).await.is_empty(),
            "the search cannot find {text}"
        );
    }
    assert_eq!(search(&common).await.len(), 2);

    assert_eq!(
        delete(app, &format!("/v1/users/{user}")).await,
        StatusCode::NO_CONTENT
    );
    for text in stored.into_iter().chain([&unfinished]) {
        assert_eq!(search(text).await, [""; 0], "{text}");
    }
    assert_eq!(search(&common).await.len(), 1);
    assert_eq!(follow(&kept).await, (StatusCode::OK, common.into()));
}
