//! The default limits have room for ordinary work, and an idle Pod takes little of its node.

use futures::future::join;
use sandglass_e2e::{Cluster, Component, Value, json, unique};

#[tokio::test]
async fn scratch_space_grows_with_memory() {
    let mcp = Cluster::connect().await.mcp();
    let code = "df --block-size=1M --output=size /tmp /dev/shm | tail -n 2 | xargs";
    let largest = mcp.execute(json!({"language": "bash", "code": code, "memory_mb": 4096}));
    let (default, largest) = join(mcp.bash(code), largest).await;
    default.printed("1024 1024\n");
    largest.printed("2048 2048\n");
}

/// openpyxl writes each sheet to `/tmp` before it compresses it.
#[tokio::test]
async fn a_workbook_of_200_000_rows_is_written() {
    let code = "import pandas as pd, zipfile
pd.DataFrame({'note': ['a long remark ' * 30] * 200_000}).to_excel('big.xlsx', engine='openpyxl', index=False)
print(zipfile.ZipFile('big.xlsx').getinfo('xl/worksheets/sheet1.xml').file_size > 80 * 2**20)";
    let arguments = json!({"language": "python", "code": code, "timeout_seconds": 150});
    Cluster::connect()
        .await
        .mcp()
        .execute(arguments)
        .await
        .printed("True\n");
}

#[tokio::test]
async fn a_session_merges_a_table_of_90_mb() {
    let (mcp, id) = (Cluster::connect().await.mcp(), unique("table"));
    let cell = |code: &str| {
        mcp.execute(json!({
            "language": "python", "code": code, "conversation_id": id, "keep_state": true, "timeout_seconds": 150,
        }))
    };
    let load = "import os, pandas as pd
with open('/tmp/sales.csv', 'w') as file:
    file.write('id,shop,note\\n')
    file.writelines(f'{row},{row % 10},{row:080}\\n' for row in range(1_000_000))
sales = pd.read_csv('/tmp/sales.csv', dtype={'note': str}).drop_duplicates()
os.path.getsize('/tmp/sales.csv') // 10**6";
    cell(load).await.printed("89\n");
    let merged = cell("wide = sales.merge(sales, on='id').merge(sales, on='id')\nwide.shape").await;
    let merged = merged.printed("(1000000, 7)\n");
    assert!(
        merged["memoryBytes"].as_u64() > Some(512 << 20),
        "the work is too small to show anything: {merged:?}"
    );
    mcp.call(
        "end_session",
        json!({"language": "python", "conversation_id": id}),
    )
    .await
    .ok();
}

#[tokio::test]
async fn a_program_has_hundreds_of_threads_and_thousands_of_open_files() {
    let code = "import threading
files = [open('/dev/null') for _ in range(4000)]
together = threading.Barrier(201)
for _ in range(200): threading.Thread(target=together.wait).start()
together.wait()
print(len(files))";
    Cluster::connect()
        .await
        .mcp()
        .python(code)
        .await
        .printed("4000\n");
}

/// The kubelet evicts Pods that are over their request, lowest priority first. The kernel knows no
/// priority, and kills by an adjustment that the kubelet makes higher for a smaller request.
#[tokio::test]
async fn a_sandbox_reserves_little_and_ranks_below_the_servers() {
    let cluster = Cluster::connect().await;
    cluster.warm("python", 1).await;
    let requested_mb = |pod: &Value| {
        let quantity = pod["containers"][0]["resources"]["requests"]["memory"]
            .as_str()
            .unwrap();
        quantity.strip_suffix("Mi").unwrap().parse::<u32>().unwrap()
    };
    let sandbox = json!(cluster.sandboxes_of("python").await[0].spec);
    assert_eq!(requested_mb(&sandbox), 64);
    assert_eq!(sandbox["preemptionPolicy"], "Never");
    for component in [Component::Gateway, Component::Operator] {
        let server = json!(cluster.pods_of(component).await[0].spec);
        assert!(sandbox["priority"].as_i64().unwrap() < server["priority"].as_i64().unwrap());
        assert!(requested_mb(&sandbox) < requested_mb(&server));
    }
}
