//! Files that a session holds open while other calls change the workspace.

use sandglass_e2e::{Cluster, json};

use crate::notebook::Notebook;

#[tokio::test]
async fn a_database_that_a_session_holds_open_loses_no_row() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "python");
    let shell = Notebook {
        language: "bash",
        ..notebook.clone()
    };
    let apart = async |statement: &str| {
        let code = format!("sqlite3 a.db '{statement}; select group_concat(n) from t'");
        shell.call("execute_code", json!({"code": code})).await
    };
    let insert = async |n: u32| {
        notebook
            .run(&format!(
                "db.execute('insert into t values ({n})'); db.commit()"
            ))
            .await
    };
    let open = "import sqlite3; db = sqlite3.connect('a.db'); db.executescript('pragma journal_mode=wal; create table t(n)');";
    notebook.run(open).await.ok();

    insert(1).await.ok();
    apart("").await.printed("1\n");
    insert(2).await.ok().says("holds open for writing");
    apart("insert into t values (3)").await.printed("1,2,3\n");
    insert(4).await.ok();
    insert(5).await.ok();
    apart("").await.printed("1,2,3,4,5\n");
    notebook.end().await;
}

#[tokio::test]
async fn a_deleted_log_keeps_what_is_written_later_and_a_deleted_folder_stays_gone() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "python");
    let start = "import os; os.makedirs('out/empty'); open('out/a', 'w').close()\n\
                 log = open('log', 'a'); print('early', file=log, flush=True)";
    notebook.run(start).await.ok();
    notebook
        .call("delete_file", json!({"filename": "log"}))
        .await
        .ok();
    notebook
        .call("delete_file", json!({"filename": "out", "recursive": true}))
        .await
        .ok();

    let later = notebook
        .run("print('late', file=log, flush=True); print(os.listdir())")
        .await;
    later.printed("['log']\n").says("[\"log\"]");
    notebook
        .call("read_file", json!({"filename": "log"}))
        .await
        .has("text", "late\n");
    notebook.end().await;
}

#[tokio::test]
async fn a_change_through_a_memory_map_is_kept() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "python");
    let apart = async |code: &str| {
        notebook
            .call("execute_code", json!({"code": code}))
            .await
            .ok()
    };
    let stored = async |text: &str| {
        notebook
            .call("read_file", json!({"filename": "d/cells"}))
            .await
            .has("text", text);
    };
    apart("import os; os.mkdir('d'); open('d/cells', 'w').write('....')").await;
    let map = "import mmap; cells = mmap.mmap((file := open('d/cells', 'r+b')).fileno(), 0)";

    apart(&format!("{map}; cells[:1] = b'a'")).await;
    stored("a...").await;
    apart(&format!(
        "{map}; cells[1:2] = b'b'; cells.close(); file.close()"
    ))
    .await;
    stored("ab..").await;
    notebook
        .run(&format!("{map}; cells[2:3] = b'c'"))
        .await
        .ok();
    stored("abc.").await;
    notebook.run("cells[3:] = b'd'").await.ok();
    stored("abcd").await;
    notebook.end().await;
}

#[tokio::test]
async fn the_supervisor_writes_through_no_link_that_a_program_plants() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "bash");
    let plant = "echo intact >/tmp/target; for name in stdin job variables.json; do ln -sf /tmp/target /sandglass/$name; done";
    notebook.run(plant).await.ok();
    let inputs = json!({"stdin": "input\n", "variables": {"given": 1}});
    notebook
        .run_with("cat - /tmp/target; echo $given", inputs)
        .await
        .printed("input\nintact\n1\n");
    notebook.end().await;
}

#[tokio::test]
async fn a_folder_can_become_a_file_between_two_calls() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "bash");
    notebook
        .run("kept=yes; mkdir out; touch out/a.csv")
        .await
        .ok();
    notebook
        .call("delete_file", json!({"filename": "out/a.csv"}))
        .await
        .ok();
    notebook
        .call(
            "upload_file",
            json!({"filename": "out", "text": "a file\n"}),
        )
        .await
        .ok();
    notebook
        .run("cat out; echo $kept")
        .await
        .printed("a file\nyes\n");
    notebook.end().await;
}
