//! Names, whether a caller or a program chose them.

use reqwest::StatusCode;
use sandglass_e2e::{
    Cluster,
    chat::{Chat, download, names_in, status_of},
    json,
};

pub async fn ordinary_names_work_everywhere(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let (by_tool, by_put, by_program) = (
        "Año 2 – ventas (v1).csv",
        "in/月 %2F a+b?&'\\.txt",
        "out/wyniki ćwiczeń #2 50%.txt",
    );
    let link = chat.upload(by_tool, "a,b").await;
    let (status, receipt) = chat.put(by_put, "put").await;
    assert_eq!(
        (status, &receipt["file"]["name"]),
        (StatusCode::OK, &json!(by_put))
    );

    let code = format!(
        "import os\nprint(open({by_tool:?}).read(), open({by_put:?}).read())\n\
         os.mkdir('out')\nopen({by_program:?}, 'w').write('ok')"
    );
    let run = chat
        .python(&code)
        .await
        .printed("a,b put\n")
        .says(by_program);
    assert_eq!(names_in(&run), [by_program]);
    assert_eq!(download(run.file(by_program)["url"].clone()).await, b"ok");
    assert_eq!(download(receipt["file"]["url"].clone()).await, b"put");
    assert_eq!(download(link.as_str()).await, b"a,b");
    assert_eq!(chat.names().await, [by_tool, by_put, by_program]);
    assert_eq!(chat.read(&format!("/data/{by_program}")).await, "ok");

    chat.call("delete_file", json!({"filename": by_tool}))
        .await
        .ok();
    assert_eq!(status_of(&link).await, StatusCode::NOT_FOUND);
    chat.call("delete_file", json!({"filename": by_tool}))
        .await
        .refused("no file named");
    chat.call("read_file", json!({"filename": "out"}))
        .await
        .refused("is a folder");
    assert_eq!(chat.names().await, [by_put, by_program]);
}

pub async fn names_that_lead_outside_are_refused(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let link = chat.upload("d/f", "1").await;
    let long = "x".repeat(256);
    for (name, cause) in [
        ("../f", "`..`"),
        ("d/../../f", "`..`"),
        ("/etc/passwd", "absolute"),
        ("a\0b", "control character"),
        ("d/", "ends in a slash"),
        (&long, "longer than"),
    ] {
        chat.try_upload(name, "2").await.refused(cause);
        chat.call("read_file", json!({"filename": name}))
            .await
            .refused(cause);
        chat.call("delete_file", json!({"filename": name}))
            .await
            .refused(cause);
        let (status, answer) = chat.put(name, "2").await;
        assert!(
            status == StatusCode::BAD_REQUEST && answer.to_string().contains(cause),
            "{status} {answer}"
        );
    }
    assert_eq!(
        status_of(&link.replace("/d/f", "/..%2F..%2Fmanifests")).await,
        StatusCode::BAD_REQUEST
    );
    for name in ["d", "d/f/g"] {
        chat.try_upload(name, "2")
            .await
            .refused("both a file and a folder");
    }
    assert_eq!(
        (chat.names().await, chat.read("d/f").await),
        (vec!["d/f".into()], "1".into())
    );
}

pub async fn special_files_made_by_a_program_are_not_followed(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("replaced", "old").await;
    let code = r#"
import os, socket
open("good", "w").write("1")
os.link("good", "hard")
os.remove("replaced")
for target, name in [("/etc/passwd", "replaced"), ("/", "root"), ("/dev/zero", "device"), ("loop", "loop"),
                     ("/proc/1/environ", "environment")]:
    os.symlink(target, name)
os.mkfifo("fifo")
socket.socket(socket.AF_UNIX).bind("socket")
open(b"latin-\xe9", "w").close()
open("new\nline", "w").close()
os.makedirs("d/" * 200)
open("d/" * 200 + "deep", "w").close()
os.mkdir("locked")
open("locked/secret", "w").write("2")
os.chmod("locked/secret", 0)
os.chmod("locked", 0)
"#;
    let run = chat.python(code).await.ok().says("fifo");
    assert_eq!(names_in(&run), ["good", "hard", "locked/secret"]);
    let kept = [
        "device",
        "environment",
        "good",
        "hard",
        "locked/secret",
        "loop",
        "replaced",
        "root",
    ];
    assert_eq!(chat.names().await, kept);
    for name in ["device", "environment", "replaced", "root/etc/passwd"] {
        chat.call("read_file", json!({"filename": name}))
            .await
            .refused("leads outside");
    }
    let code =
        "find . ! -type f ! -type d ! -type l; readlink replaced root; cat hard locked/secret";
    chat.bash(code).await.printed("/etc/passwd\n/\n12");
}
