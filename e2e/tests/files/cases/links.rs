//! Symbolic links: the sandbox resolves any, and the gateway only those that stay in the workspace.

use reqwest::StatusCode;
use sandglass_e2e::{
    Cluster,
    chat::{Chat, download, names_in, status_of},
    json,
};

pub async fn a_repository_a_venv_and_node_modules_come_back_whole(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let fingerprint = r"{ find . -mindepth 1 -printf '%p %y %l\n'; find . -type f -executable; \
        find . -type f -exec sha256sum {} +; } | sort | sha256sum";
    let make = r#"set -e
        git init -q repo; (cd repo; echo one > a.txt; ln -s a.txt alias; git add .; git commit -qm first; git gc -q)
        python -m venv --without-pip .venv
        echo 'WHERE = "venv"' > "$(echo .venv/lib/python*/site-packages)/local.py"
        mkdir -p node_modules/{.bin,.store/tool/bin}
        printf '#!/usr/bin/env node\nconsole.log(require("../name"))' > node_modules/.store/tool/bin/cli.js
        echo 'module.exports = "tool"' > node_modules/.store/tool/name.js
        chmod +x node_modules/.store/tool/bin/cli.js
        ln -s .store/tool node_modules/tool; ln -s ../tool/bin/cli.js node_modules/.bin/tool"#;
    let first = chat
        .bash(&format!("{make}\n{fingerprint}"))
        .await
        .ok()
        .says("repo/.git/ (");
    assert_eq!(names_in(&first), ["repo/a.txt"]);

    let use_them = r#"set -e
        git -C repo fsck; git -C repo status --short; git -C repo log --format=%s; cat repo/alias
        .venv/bin/python -c 'import local, sys; print(local.WHERE, sys.prefix)'
        node_modules/.bin/tool"#;
    let expected = format!("{}first\none\nvenv /data/.venv\ntool\n", first.stdout());
    chat.bash(&format!("{fingerprint}\n{use_them}"))
        .await
        .printed(&expected);
}

pub async fn tools_and_downloads_follow_links_only_within_the_workspace(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    let url = chat.upload("lib/x.txt", "inside").await;
    let url_of = |name: &str| url.replace("lib/x.txt", name);
    let code = "mkdir bin; ln -s ../lib/x.txt bin/x; ln -s bin/x chain; ln -s /mnt/data/lib folder
        ln -s /etc/passwd passwd; ln -s passwd indirect; ln -s /etc etc; ln -s .. bin/top; ln -s bin/top/.. up
        ln -s loop loop; ln -s absent dangling";
    chat.bash(code).await.ok();

    let listing = chat
        .call("list_files", json!({}))
        .await
        .ok()
        .says("passwd -> /etc/passwd (symbolic link)");
    assert_eq!(listing.file("bin/x")["link"], "../lib/x.txt");
    for name in ["bin/x", "chain", "folder/x.txt", "bin/top/chain"] {
        assert_eq!(chat.read(name).await, "inside");
        assert_eq!(download(url_of(name)).await, b"inside");
    }
    for (name, cause) in [
        ("passwd", "leads outside"),
        ("indirect", "leads outside"),
        ("etc/passwd", "leads outside"),
        ("up/etc/passwd", "leads outside"),
        ("loop", "in a loop"),
        ("dangling", "does not exist"),
    ] {
        chat.call("read_file", json!({"filename": name}))
            .await
            .refused(cause);
        chat.call(
            "edit_file",
            json!({"filename": name, "old_text": "root", "new_text": "x"}),
        )
        .await
        .refused(cause);
        assert_eq!(
            status_of(&url_of(name)).await,
            StatusCode::NOT_FOUND,
            "{name}"
        );
    }
    chat.call("list_files", json!({"folder": "etc"}))
        .await
        .refused("leads outside");
    chat.try_upload("etc/new", "1")
        .await
        .refused("leads outside");
    chat.call("delete_file", json!({"filename": "etc/passwd"}))
        .await
        .refused("leads outside");

    chat.call(
        "edit_file",
        json!({"filename": "chain", "old_text": "inside", "new_text": "edited"}),
    )
    .await
    .ok();
    chat.upload("folder/y.txt", "+y").await;
    chat.upload("passwd", "+file").await;
    chat.call(
        "delete_file",
        json!({"filename": "folder/", "recursive": true}),
    )
    .await
    .ok();
    let after =
        "cat chain lib/y.txt indirect; readlink chain; ls -d folder etc/passwd 2>/dev/null; true";
    chat.bash(after)
        .await
        .printed("edited+y+filebin/x\netc/passwd\n");
}
