//! How files reach a model.

use base64::{Engine, engine::general_purpose::STANDARD};
use sandglass_e2e::{
    Cluster,
    chat::{Chat, download, names_in},
    json,
};

pub async fn a_run_without_a_conversation_starts_one(cluster: Cluster) {
    let mcp = cluster.mcp();
    let run = mcp
        .bash(r#"ls; head -c 3000000 /dev/zero > b.bin; printf %s "$FILE_BASE_URL/b.bin""#)
        .await
        .ok();
    let file = run.file("b.bin");
    assert_eq!(
        (&file["url"], &file["size"]),
        (&run["stdout"], &json!(3_000_000))
    );
    assert!(
        run.stdout()
            .starts_with(&format!("{}/files/", mcp.base_url()))
    );
    assert!(download(file["url"].clone()).await == vec![0; 3_000_000]);

    let chat = Chat {
        mcp,
        id: run.string("conversation_id").into(),
    };
    run.says(&chat.id);
    assert_eq!(chat.names().await, ["b.bin"]);
    let upload = chat
        .mcp
        .call(
            "upload_file",
            json!({"filename": "t", "text": "1", "conversation_id": ""}),
        )
        .await;
    assert_ne!(upload.ok().string("conversation_id"), chat.id);
}

pub async fn only_sound_raster_images_are_inlined(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let code = r#"
import os
from PIL import Image
def noise(side): return Image.frombytes("RGB", (side, side), os.urandom(3 * side * side))
noise(40).save("a.png")
noise(40).save("b.JPG", progressive=True)
noise(40).save("c-really-jpeg.png", "JPEG")
noise(700).save("large.png")
Image.new("1", (2001, 1)).save("wide.png")
open("cut.png", "wb").write(open("a.png", "rb").read()[:-30])
open("text.png", "w").write("not an image")
open("vector.svg", "w").write("<svg xmlns='http://www.w3.org/2000/svg'/>")
for n in range(9): noise(8).save(f"z{n}.png")
"#;
    let run = chat
        .python(code)
        .await
        .ok()
        .says("whole image: large.png, wide.png.");
    let run = run
        .says("(not a whole PNG or JPEG): cut.png, text.png.")
        .says("z3.png, z4.png, z5.png and 3 more");
    assert_eq!(names_in(&run).len(), 17);
    let images = run.blocks("image");
    assert_eq!(images.len(), 8, "the rest are links only");
    let expected = [
        ("a.png", "image/png"),
        ("b.JPG", "image/jpeg"),
        ("c-really-jpeg.png", "image/jpeg"),
        ("z0.png", "image/png"),
    ];
    // The fourth and fifth are the reduced ones.
    for (image, (name, mime_type)) in [0, 1, 2, 5].map(|index| images[index]).iter().zip(expected) {
        let data = STANDARD.encode(download(run.file(name)["url"].clone()).await);
        assert!(
            image["mimeType"] == mime_type && image["data"] == data,
            "{name}"
        );
        assert!(
            !run.text().contains(&data[..40]),
            "{name} is in the text as base64"
        );
    }

    for (name, images) in [("z8.png", 1), ("large.png", 1), ("cut.png", 0)] {
        let read = chat.call("read_file", json!({"filename": name})).await.ok();
        assert_eq!(read.blocks("image").len(), images, "{read:?}");
    }
}

pub async fn a_large_chart_is_shown_reduced_and_linked_whole(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let code = r#"
import matplotlib.pyplot as plt, numpy as np
from PIL import Image
x, y, colour = np.random.default_rng(1).normal(size=(3, 20000))
plt.figure(figsize=(12, 8))
plt.scatter(x, y, c=colour, alpha=0.5)
plt.savefig("scatter.png", dpi=300)
plt.close()
Image.new("1", (20000, 20000)).save("vast.png")
"#;
    let run = chat
        .python(code)
        .await
        .ok()
        .says("whole image: scatter.png.")
        .says("save a smaller one): vast.png.");
    assert!(download(run.file("scatter.png")["url"].clone()).await.len() > 1 << 20);
    let read = chat
        .call("read_file", json!({"filename": "scatter.png"}))
        .await
        .ok()
        .says("reduced copy");
    assert_eq!(run.blocks("image").len(), 1);
    for (name, result) in [("by-run", run), ("by-read", read)] {
        let copy = STANDARD
            .decode(result.blocks("image")[0]["data"].as_str().expect("data"))
            .expect("base64");
        assert!(copy.len() <= 700_000);
        chat.upload(name, copy).await;
    }
    let sizes = "from PIL import Image\nfor name in 'by-run', 'by-read': print(Image.open(name).convert('L').size)";
    chat.python(sizes)
        .await
        .printed("(1568, 1045)\n(1568, 1045)\n");
}

pub async fn the_text_shows_what_a_terminal_would(cluster: Cluster) {
    // The line between the two bars is in the part of the stream that truncation drops.
    let code = r#"
import sys
for stage in "first", "second":
    print("".join(f"\r{stage} {n}/3000" for n in range(1, 3001)))
    print(stage, "done")
print("\x1b[31mcareful\x1b[0m", file=sys.stderr)
"#;
    let run = Chat::new(&cluster)
        .python(code)
        .await
        .ok()
        .has("stderr", "\x1b[31mcareful\x1b[0m\n");
    let run = run.says(
        ":\nfirst 3000/3000\nfirst done\nsecond 3000/3000\nsecond done\n\nstderr:\ncareful\n",
    );
    assert!(
        run.stdout().starts_with("\rfirst 1/3000\rfirst 2/3000") && run.text().len() < 600,
        "{run:?}"
    );
}

pub async fn read_file_pages_through_text(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let text: String = (0..4000).map(|line| format!("{line} 月🌧\n")).collect();
    chat.upload("long.txt", &text).await;
    let (mut pages, mut offset) = (Vec::new(), json!(0));
    while !offset.is_null() {
        let page = chat
            .call(
                "read_file",
                json!({"filename": "long.txt", "offset": offset}),
            )
            .await
            .ok();
        assert!(page.text().ends_with(page.string("text")));
        pages.push(page.string("text").to_owned());
        offset = page["next_offset"].clone();
    }
    assert!(pages.len() == 3 && pages.concat() == text);
    chat.call(
        "read_file",
        json!({"filename": "long.txt", "offset": 999_999}),
    )
    .await
    .refused("past the end");

    chat.upload("empty", "").await;
    assert_eq!(chat.read("empty").await, "");
    chat.upload("latin.csv", b"caf\xe9").await;
    chat.call("read_file", json!({"filename": "latin.csv"}))
        .await
        .ok()
        .says("another encoding");
}

pub async fn truncated_output_is_kept_whole(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let run = chat
        .bash("seq 300000; head -c 11M /dev/zero >&2; echo yes > ok.txt")
        .await
        .ok()
        .has("truncated", true);
    let whole: String = (1..=300_000).map(|number| format!("{number}\n")).collect();
    let link = run.string("stdoutUrl").to_owned();
    assert!(download(link.as_str()).await == whole.as_bytes());
    assert_eq!(download(run.string("stderrUrl")).await.len(), 10 << 20);
    run.says(&link);

    assert_eq!(
        chat.names().await,
        ["ok.txt"],
        "saved output is no part of /data"
    );
    let name = link.rsplit('/').next().expect("a name");
    assert!(chat.read(name).await == whole[..20_000]);
}
