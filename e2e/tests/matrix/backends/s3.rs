//! The cases of the `files` suite, on a real S3 server.

use futures::{FutureExt, StreamExt, stream};
use sandglass_e2e::{
    Bucket, Cluster, Component,
    chat::{Chat, download},
    json,
};

use super::{applications::erased, cases, check_expiry};

#[tokio::test(flavor = "multi_thread")]
async fn every_case_holds_on_s3() {
    let cluster = Cluster::connect().await;
    let server = Bucket::start().await;
    let storage = server.storage();
    let (_, reconfigured) = tokio::join!(
        server.ready(),
        cluster.reconfigure(json!({"storage": storage}))
    );

    // First, while the bucket is small enough to read whole.
    erased::nothing_is_left(&cluster.mcp(), async |text| server.search(text).await).await;

    let chat = Chat::new(&cluster);
    let link = chat.upload("keep.txt", "kept").await;
    macro_rules! as_futures {
        ($($module:ident::$case:ident,)*) => { [$(cases::$module::$case(cluster.clone()).boxed_local(),)*] };
    }
    stream::iter(with_every_case!(as_futures))
        .buffer_unordered(3)
        .count()
        .await;

    cluster
        .restart(&[Component::Gateway, Component::Operator])
        .await;
    chat.bash("cat keep.txt").await.printed("kept");
    assert_eq!(download(link).await, b"kept");

    let blobs = async || {
        let listing = server
            .request("GET", "?list-type=2&prefix=a%2Fprefix%2Fblobs%2F")
            .await
            .ok();
        listing.matches("<Key>").count()
    };
    check_expiry(&cluster, storage, blobs).await;
    reconfigured.restore().await;
}
