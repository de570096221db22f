//! Past a limit there is an error that names it, and the earlier files are intact.

use reqwest::{Body, StatusCode};
use sandglass_e2e::{
    Cluster,
    chat::{Chat, download, names_in, pattern, sha256},
    json, unique,
};

const MIB: usize = 1 << 20;

pub async fn uploads_go_up_to_their_limits_and_no_further(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let over = pattern(100 * MIB + 1);
    let (by_tool, by_put) = (&over[..16 * MIB], &over[..100 * MIB]);
    let link = chat.upload("big", by_tool).await;
    chat.try_upload("big", &over[..16 * MIB + 1])
        .await
        .refused("16 MiB");
    let of_unknown_length =
        Body::wrap_stream(futures::stream::iter([std::io::Result::Ok(over.clone())]));
    for body in [Body::from(over.clone()), of_unknown_length] {
        let (status, answer) = chat.put("big", body).await;
        assert!(
            status == StatusCode::PAYLOAD_TOO_LARGE && answer.to_string().contains("100 MiB"),
            "{answer}"
        );
    }
    assert!(download(link).await == by_tool);

    assert_eq!(chat.put("big", by_put.to_vec()).await.0, StatusCode::OK);
    let run = chat
        .bash("sha256sum < big; printf x >> big")
        .await
        .printed(&format!("{}  -\n", sha256(by_put)));
    let changed = download(run.file("big")["url"].clone()).await;
    assert!(changed.strip_suffix(b"x") == Some(by_put));
    chat.call("delete_file", json!({"filename": "big"}))
        .await
        .ok();
}

pub async fn too_many_files_are_refused_and_the_earlier_ones_stay(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let run = chat
        .bash("for n in {1..1000}; do echo $n > f$n; done")
        .await
        .ok()
        .says("100 of the 1000 files");
    assert_eq!(names_in(&run).len(), 100);
    // A link costs one system call, where a shell's redirection costs several, and each is slow in a sandbox.
    let code = "import os\nprint(sum(open(name).read() == name[1:] + '\\n' for name in os.listdir()))\n\
                os.remove('f1')\nfor n in range(49002): os.link('f2', f'g{n}')";
    let flood = chat
        .call(
            "execute_code",
            json!({"language": "python", "code": code, "timeout_seconds": 120}),
        )
        .await;
    flood.has("stdout", "1000\n").says("50000 files");
    let names = chat.names().await;
    assert_eq!((names.len(), &*names[0]), (1000, "f1"));
}

pub async fn a_callers_storage_is_limited_over_all_conversations(cluster: Cluster) {
    // The local cluster's values allow each caller in this namespace 1 MiB.
    let namespace = cluster.named_namespace("test-storage").await;
    let mcp = cluster.scratch_caller(&namespace).await;
    let [first, second] = [(); 2].map(|()| Chat {
        mcp: mcp.clone(),
        id: unique("chat"),
    });
    first.upload("a", pattern(MIB - 10)).await;
    second.upload("b", "0123456789").await;
    second
        .try_upload("c", "1")
        .await
        .refused("storage limit of 1 MiB");
    second
        .bash("echo more >> b")
        .await
        .says("storage limit of 1 MiB");
    assert_eq!(second.read("b").await, "0123456789");
    first
        .call("delete_file", json!({"filename": "a"}))
        .await
        .ok();
    second.upload("c", "1").await;
}
