//! A call in a prepared Pod sees the workspace as it is now, and its changes are all found.

use sandglass_e2e::json;

use crate::support::{Conversation, MANY_FILES};

/// All that a program can learn of the workspace, also through the folder of its script.
const DESCRIBE: &str = r#"find . -mindepth 1 ! -type d -printf '%p %y %m %s %l\n' -o -printf '%p/\n' | sort
find . -type f -printf '%p %Ts\n' | sort; find . -type f | sort | xargs cat; ls "$(dirname "$0")""#;

#[tokio::test]
async fn uploads_deletes_and_other_languages_runs_all_reach_the_call() {
    let chat = Conversation::start("bash").await;
    let setup = "mkdir empty was-folder; echo old | tee replaced deleted script was-file >timed; ln -s replaced link";
    chat.call(&format!("{MANY_FILES}; {setup}"), json!({}))
        .await
        .ok();
    chat.prepared_pod().await;

    let python = "import os
os.chmod('script', 0o755); os.utime('timed', (5, 5)); os.rmdir('empty'); os.remove('link'); os.symlink('script', 'link')
os.rmdir('was-folder'); open('was-folder', 'w').write('file\\n'); os.remove('was-file'); os.makedirs('was-file/deep')";
    (chat
        .mcp
        .execute(json!({"language": "python", "code": python, "conversation_id": chat.id})))
    .await
    .ok();
    chat.put("replaced", "new\n").await;
    chat.put("added/file", "added\n").await;
    chat.delete("deleted").await;

    let prepared = chat.follow_up(DESCRIBE, json!({})).await.ok();
    assert_eq!(prepared["files"], json!([]));
    // No Pod was prepared at this size.
    let unprepared = chat.call(DESCRIBE, json!({"memory_mb": 300})).await.ok();
    assert_eq!(prepared.stdout(), unprepared.stdout());
    assert!(
        prepared.stdout().contains("./link l 777 6 script\n"),
        "{prepared:?}"
    );
    assert!(!prepared.stdout().contains("deleted"), "{prepared:?}");
    chat.erase().await;
}

#[tokio::test]
async fn every_kind_of_change_to_a_prepared_file_is_kept() {
    let chat = Conversation::start("python").await;
    let setup =
        "import os\nos.mkdir('many')\nfor n in range(99): open(f'many/{n}', 'w').write('old')";
    chat.call(setup, json!({})).await.ok();

    // Neither of these changes a folder's entries, and a write through a map changes no time either.
    let in_place = "import mmap
open('many/1', 'a').write('er')
with open('many/2', 'r+b') as file: mmap.mmap(file.fileno(), 0)[:] = b'map'
open('many/3').read()";
    let changed = chat.follow_up(in_place, json!({})).await.ok();
    assert_eq!(changed["files"].as_array().unwrap().len(), 2, "{changed:?}");
    let reshaping = "import os
os.link('many/4', 'other'); open('other', 'w').write('linked'); os.remove('other')
os.remove('many/5'); os.rename('many/6', 'many/7'); open(os.path.dirname(__file__) + '/beside', 'w').write('!')";
    chat.follow_up(reshaping, json!({})).await.ok();

    let read = "import os
print([open(f'many/{n}').read() if os.path.exists(f'many/{n}') else None for n in range(1, 7)], open('beside').read())";
    (chat.follow_up(read, json!({})).await)
        .printed("['older', 'map', 'old', 'linked', None, None] !\n");
    chat.erase().await;
}

#[tokio::test]
async fn an_upload_prepares_a_pod_that_a_new_session_can_use() {
    let chat = Conversation::start("python").await;
    chat.put("table.csv", format!("n\n{}", "1\n".repeat(400_000)))
        .await;
    let session = || json!({"keep_state": true});
    (chat
        .follow_up(
            "import pandas\ntotal = pandas.read_csv('table.csv').n.sum()",
            session(),
        )
        .await)
        .ok();
    (chat
        .call("import os\nprint(total, os.listdir())", session())
        .await)
        .printed("400000 ['table.csv']\n");
    chat.erase().await;
}
