//! Editing, reading by lines, listing and deleting, none of which needs a Pod.

use futures::future::join_all;
use sandglass_e2e::{
    Cluster,
    chat::{Chat, download, names_in},
    json,
};

pub async fn an_edit_keeps_line_ends_encoding_and_mode(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let edit = |name: &str, old: &str, new: &str| {
        chat.call(
            "edit_file",
            json!({"filename": name, "old_text": old, "new_text": new}),
        )
    };
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let link = chat
        .upload("notes.txt", utf16("\u{feff}año\r\nx\r\nx\r\n"))
        .await;
    edit("notes.txt", "x", "y")
        .await
        .refused("occurs 2 times, at lines 2, 3");
    edit("notes.txt", "z", "y").await.refused("not found");
    edit("/mnt/data/notes.txt", "año\nx", "año\n月\nw")
        .await
        .ok()
        .says("2\t月\n3\tw");
    assert_eq!(
        download(link).await,
        utf16("\u{feff}año\r\n月\r\nw\r\nx\r\n")
    );

    // The edit keeps the module's size, and may come in the same second as its bytecode.
    let code = r#"echo 'V = 5 - 2' > m.py; python -m py_compile m.py
        printf '#!/bin/sh\npython -c "import m; print(m.V)" # a a' > run; chmod +x run"#;
    chat.bash(code).await.ok();
    edit("m.py", "-", "+").await.ok();
    let all = json!({"filename": "run", "old_text": " a", "new_text": "", "replace_all": true});
    chat.call("edit_file", all)
        .await
        .ok()
        .has("replacements", 2);
    chat.bash("./run").await.printed("7\n");
}

pub async fn simultaneous_edits_of_one_file_all_land(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let lines = |state: &str| {
        (0..12)
            .map(|line| format!("<{line} {state}>\n"))
            .collect::<String>()
    };
    chat.upload("list", lines("open")).await;
    let close = |line| {
        let (old, new) = (format!("<{line} open>"), format!("<{line} done>"));
        chat.call(
            "edit_file",
            json!({"filename": "list", "old_text": old, "new_text": new}),
        )
    };
    // Two callers make the last edit, and the later one must be told that its text is gone.
    let edits = join_all((0..12).chain([11]).map(close)).await;
    assert_eq!(
        edits.iter().filter(|edit| edit.is_error()).count(),
        1,
        "{edits:?}"
    );
    assert_eq!(chat.read("list").await, lines("done"));
}

pub async fn read_file_pages_by_lines(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let text: String = (1..=5000).map(|line| format!("{line} 月\r\n")).collect();
    chat.upload("long.txt", format!("\u{feff}{text}")).await;
    let read = |start, count| {
        chat.call(
            "read_file",
            json!({"filename": "long.txt", "start_line": start, "line_count": count}),
        )
    };
    read(4000, 2)
        .await
        .ok()
        .has("text", "4000 月\r\n4001 月\r\n")
        .has("next_line", 4002)
        .says("Lines 4000 to 4001");
    read(5000, 9)
        .await
        .ok()
        .has("text", "5000 月\r\n")
        .has("end_line", 5000);
    read(5001, 1).await.refused("has 5000 lines");
    let (mut whole, mut next) = (String::new(), Some(1));
    while let Some(start) = next {
        let page = read(start, 0).await.ok();
        whole.push_str(page.string("text"));
        next = page["next_line"].as_u64();
    }
    assert!(whole == text);
}

pub async fn a_large_folder_is_one_line_until_it_is_asked_for(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let code = "import os\nopen('deck.pptx', 'w').write('x')\nos.makedirs('archive/empty')\n\
                for n in range(250): os.link('deck.pptx', f'archive/{n}.txt')";
    let folders = json!([{"name": "archive", "fileCount": 250, "size": 250}]);
    let (run, listing) = (
        chat.python(code).await.ok(),
        chat.call("list_files", json!({})).await.ok(),
    );
    for result in [run, listing] {
        let result = result
            .has("folders", folders.clone())
            .says("archive/ (250 files, 250 bytes)");
        assert!(
            names_in(&result) == ["deck.pptx"] && result.text().len() < 600,
            "{result:?}"
        );
    }
    assert_eq!(chat.names().await.len(), 251, "paging reaches every file");

    let list = |arguments| chat.call("list_files", arguments);
    list(json!({"folder": "/mnt/data/archive/"}))
        .await
        .ok()
        .has("total", 250);
    list(json!({"folder": "/mnt/data"}))
        .await
        .ok()
        .has("total", 251);
    assert_eq!(
        names_in(&list(json!({"pattern": "[12]00.*"})).await.ok()),
        ["archive/100.txt", "archive/200.txt"]
    );
    list(json!({"folder": "archive", "pattern": "*.pptx"}))
        .await
        .ok()
        .has("total", 0);
    list(json!({"pattern": "[a"}))
        .await
        .refused("not a valid glob");
    list(json!({"folder": "deck.pptx"}))
        .await
        .refused("is a file");
    list(json!({"folder": "Archive"}))
        .await
        .refused("Did you mean \"archive\"?");

    let delete = |name, recursive| {
        chat.call(
            "delete_file",
            json!({"filename": name, "recursive": recursive}),
        )
    };
    delete("archive", false).await.refused("`recursive`");
    delete("/data", true)
        .await
        .refused("itself cannot be deleted");
    delete("archive/", true).await.ok().says("250 files");
    chat.bash("ls").await.printed("deck.pptx\n");
}

pub async fn a_near_match_is_named_but_not_to_the_holder_of_a_link(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let link = chat.upload("Shot 9.41\u{202f}AM.txt", "1").await;
    for tool in ["read_file", "edit_file", "delete_file"] {
        let arguments = json!({"filename": "Shot 9.41 AM.txt", "old_text": "1", "new_text": "2"});
        chat.call(tool, arguments)
            .await
            .refused("\"Shot 9.41\u{202f}AM.txt\"")
            .says("\\u202f");
    }
    let answer = chat
        .mcp
        .http
        .get(link.replace("%E2%80%AF", "%20"))
        .send()
        .await
        .expect("an answer");
    let body = answer.text().await.expect("a whole answer");
    assert!(
        body.contains("no file named") && !body.contains("Did you mean"),
        "{body}"
    );
}

pub async fn a_conversation_that_is_new_says_so_when_files_are_missed(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("in.csv", "1").await;
    let mistyped = Chat {
        mcp: cluster.mcp(),
        id: chat.id[..chat.id.len() - 1].into(),
    };
    mistyped
        .call("list_files", json!({}))
        .await
        .ok()
        .says("new and empty");
    mistyped
        .call("read_file", json!({"filename": "in.csv"}))
        .await
        .refused("new and empty");
    mistyped
        .python("open('log', 'w'); open('in.csv')")
        .await
        .refused("new and empty");
    chat.mcp
        .bash("cat in.csv")
        .await
        .refused("No conversation_id was given");
    let misnamed = chat
        .bash("touch log; cat out.csv")
        .await
        .refused("No such file");
    assert!(!misnamed.text().contains("new and empty"), "{misnamed:?}");
}
