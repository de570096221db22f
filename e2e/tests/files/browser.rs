//! Upload links and downloads in a real browser.

use base64::{Engine, engine::general_purpose::STANDARD};
use sandglass_e2e::{
    Cluster, Program,
    chat::{Chat, download},
    json,
};

const ONE_PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

#[tokio::test]
async fn a_person_uploads_in_chromium_and_no_download_runs_as_a_page() {
    let chat = Chat::new(&Cluster::connect().await);
    let folder = tempfile::tempdir().unwrap();
    let binary: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let [sheet, odd, clashing] =
        ["An\u{303}o #2 50%.xlsx", "<img src=x>.txt", "in"].map(|name| folder.path().join(name));
    for path in [&sheet, &odd, &clashing] {
        std::fs::write(path, &binary).unwrap();
    }
    let named = chat
        .call("upload_file", json!({"filename": "in/ventas é.xlsx"}))
        .await
        .ok();
    let open = chat.call("upload_file", json!({})).await.ok();
    let script = "<script>document.write('ran')</script>";
    let links = [
        chat.upload("page.html", script).await,
        chat.upload(
            "image.svg",
            format!("<svg xmlns='http://www.w3.org/2000/svg'>{script}</svg>"),
        )
        .await,
        chat.upload("page.txt", script).await,
        chat.upload("pixel.png", STANDARD.decode(ONE_PIXEL).unwrap())
            .await,
    ];

    let plan = json!({
        "chromium": Program::new("sh").args(["-c", "command -v chromium"]).ok().await.trim(),
        "uploads": [
            {"url": named["upload_url"], "files": [sheet]},
            {"url": open["upload_url"], "files": [sheet, odd, clashing]},
        ],
        "visit": links,
    });
    let seen = Program::new("node")
        .args(["e2e/clients/upload-page.ts", &plan.to_string()])
        .json()
        .await;

    for (page, words) in [
        (0, "It will be stored as ventas é.xlsx"),
        (0, "Stored /data/in/ventas é.xlsx (300000 bytes)"),
        (1, "Stored /data/<img src=x>.txt"),
        (1, "both a file and a folder"),
    ] {
        assert!(
            seen["uploads"][page].as_str().unwrap().contains(words),
            "{words:?} is not in {seen:#}"
        );
    }
    let listing = chat.call("list_files", json!({})).await.ok();
    for name in ["in/ventas é.xlsx", "Año #2 50%.xlsx"] {
        assert!(
            download(listing.file(name)["url"].clone()).await == binary,
            "{name}"
        );
    }
    let shown = [
        json!({"origin": "null", "text": script}),
        json!({"origin": "null", "text": "", "width": 1}),
    ];
    assert_eq!(
        seen["visit"],
        json!(["download", "download", shown[0], shown[1]])
    );
}
