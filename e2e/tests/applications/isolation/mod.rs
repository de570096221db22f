//! Nobody can tell someone else's ids and links from ones that do not exist, through any tool or route.

mod table;

use std::{collections::BTreeSet, fs, path::Path};

use reqwest::{Method, StatusCode};
use sandglass_e2e::{Cluster, Mcp, Value, json, repository, unique};

use self::table::{Ids, Try, rows};
use crate::support::{as_task, bash, delete, get, send, start_job, upload};

/// Fields that differ between any two calls.
const VOLATILE: [&str; 7] = [
    "execution",
    "url",
    "durationMs",
    "executionTime",
    "memoryBytes",
    "memoryUsed",
    "content",
];

#[tokio::test]
async fn every_tool_and_route_answers_as_if_anothers_ids_did_not_exist() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let (app, other_app) = (
        cluster.scratch_caller(&namespace).await,
        cluster.scratch_caller(&namespace).await,
    );
    let (user, secret) = (unique("owner"), unique("secret"));
    let owner = app.as_user(&user);
    let theirs = furnish(&owner, user, &secret).await;
    let files = format!("/v1/conversations/{}/files", theirs.conversation);
    let before = get(&owner, &files).await["total_bytes"].clone();

    let strangers = [
        ("another user", app.as_user("stranger")),
        ("another caller's user", other_app.as_user("stranger")),
        ("another caller", cluster.scratch_caller(&namespace).await),
    ];
    let tries =
        strangers.map(async |(who, stranger)| try_all(who, &stranger, &theirs, &secret, &[]).await);
    futures::future::join_all(tries).await;
    // These two reach the owner's id by right: as their own user's, and as the application that has that user.
    let by_right = ["DELETE /v1/users/{user}", "GET /v1/usage"];
    let namesake = other_app.as_user(&theirs.user);
    tokio::join!(
        try_all(
            "another caller's user of the same id",
            &namesake,
            &theirs,
            &secret,
            &by_right
        ),
        try_all("the caller with no user", &app, &theirs, &secret, &by_right),
    );
    assert_eq!(
        delete(&other_app, &format!("/v1/users/{}", theirs.user)).await,
        StatusCode::NO_CONTENT
    );

    assert_eq!(get(&owner, &files).await["total_bytes"], before);
    assert_eq!(
        get(&owner, &format!("/v1/runs/{}", theirs.execution)).await["outcome"],
        "Running"
    );
    let kept = bash(
        &owner,
        &theirs.conversation,
        "echo $secret; cat secret.txt",
        json!({"keep_state": true}),
    )
    .await;
    kept.printed(&format!("{secret}\n{secret}"));
    for (caller, user) in [
        (&app, theirs.user.as_str()),
        (&app, "stranger"),
        (&other_app, "stranger"),
    ] {
        assert_eq!(
            delete(caller, &format!("/v1/users/{user}")).await,
            StatusCode::NO_CONTENT
        );
    }
}

#[tokio::test]
async fn the_table_has_every_tool_and_route() {
    let mcp = Cluster::connect().await.mcp();
    let mut offered =
        BTreeSet::from(["tasks/get", "tasks/update", "tasks/cancel"].map(String::from));
    // The reference is generated from the table of tools, and also has those that are callable but not listed.
    let reference = fs::read_to_string(repository().join("docs/reference/tools.md")).unwrap();
    let headings = reference.lines().filter(|line| line.starts_with('#'));
    offered.extend(headings.filter_map(|line| Some(line.split('`').nth(1)?.to_owned())));
    let described = get(&mcp, "/openapi.json?audience=application").await;
    for (path, operations) in described["paths"].as_object().unwrap() {
        offered.extend(
            operations
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    add_routes(&repository().join("gateway/src"), &mut offered);

    let in_table: BTreeSet<_> = rows(&made_up())
        .into_iter()
        .map(|(name, _)| name.to_owned())
        .collect();
    assert_eq!(
        offered.symmetric_difference(&in_table).collect::<Vec<_>>(),
        [""; 0]
    );
}

/// A router cannot list its routes, so those that have no description are found in the source.
fn add_routes(path: &Path, routes: &mut BTreeSet<String>) {
    // That door is off by default, and has a table of its own in the `settings` suite.
    if path.ends_with("librechat") {
        return;
    }
    if let Ok(entries) = fs::read_dir(path) {
        return entries.for_each(|entry| add_routes(&entry.expect("an entry").path(), routes));
    }
    for call in fs::read_to_string(path)
        .expect("source text")
        .split(".route(")
        .skip(1)
    {
        let first = call.split(',').next().unwrap_or_default().trim();
        routes.insert(first.split('"').nth(1).unwrap_or(first).to_owned());
    }
}

/// Gives the owner files, a session, a keyed run, a run that goes on, and links.
async fn furnish(owner: &Mcp, user: String, secret: &str) -> Ids {
    let Ids {
        conversation, key, ..
    } = made_up();
    let token = |link: &str| link.rsplit('/').nth(1).expect("a token").to_owned();
    upload(owner, &conversation, "secret.txt", secret).await;
    upload(owner, &conversation, "kept.txt", secret).await;
    let download = token(&upload(owner, &conversation, "shared.txt", "shared").await);
    let wanted = json!({"conversation_id": conversation, "filename": "wanted.txt"});
    let upload = token(owner.call("upload_file", wanted).await.string("upload_url"));
    let keyed = json!({"keep_state": true, "idempotency_key": key});
    bash(owner, &conversation, &format!("secret={secret}"), keyed)
        .await
        .ok();
    let execution = start_job(owner, &conversation, "cat secret.txt", json!({})).await;
    Ids {
        user,
        conversation,
        execution,
        key,
        download,
        upload,
    }
}

fn made_up() -> Ids {
    let token = || "ab".repeat(48);
    Ids {
        user: unique("owner"),
        conversation: unique("chat"),
        execution: unique("bash"),
        key: unique("key"),
        download: token(),
        upload: token(),
    }
}

async fn try_all(who: &str, stranger: &Mcp, theirs: &Ids, secret: &str, skipped: &[&str]) {
    let absent = made_up();
    for ((name, real), (_, control)) in rows(theirs).into_iter().zip(rows(&absent)) {
        if skipped.contains(&name) {
            continue;
        }
        let (reply, expected) = (
            attempt(stranger, name, real, theirs).await,
            attempt(stranger, name, control, &absent).await,
        );
        assert!(
            !reply.to_string().contains(secret),
            "{who}, {name}: {reply}"
        );
        let [reply, expected] =
            [(reply, theirs), (expected, &absent)].map(|(reply, ids)| comparable(reply, ids));
        assert_eq!(reply, expected, "{who}, {name}");
    }
    for ids in [theirs, &absent] {
        stranger
            .call(
                "end_session",
                json!({"language": "bash", "conversation_id": ids.conversation}),
            )
            .await
            .ok();
    }
}

async fn attempt(mcp: &Mcp, name: &str, how: Try, ids: &Ids) -> Value {
    let request = match how {
        Try::Tool(arguments) => {
            mcp.post("tools/call", json!({"name": name, "arguments": arguments}))
        }
        Try::Task => as_task(
            mcp,
            name,
            json!({"taskId": ids.execution, "inputResponses": {}}),
        ),
        Try::Http(method, path, Value::Null) => mcp.route(method, &path),
        Try::Http(method @ Method::PUT, path, body) => {
            mcp.route(method, &path).body(body.to_string())
        }
        Try::Http(method, path, body) => mcp.route(method, &path).json(&body),
        Try::Exempt(reason) => return reason.into(),
    };
    let (status, mut body) = send(request).await;
    // A tool that fails has only its text.
    if body["result"].is_object() && body["result"]["structuredContent"].is_null() {
        body["text"] = body["result"]["content"].clone();
    }
    json!([status.as_u16(), body])
}

/// The reply without what differs between any two calls, and with each id that the call gave replaced by its kind.
/// A list that shows the owner's ids has them replaced only for the real try, so the two differ.
fn comparable(mut reply: Value, ids: &Ids) -> String {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|name, _| !VOLATILE.contains(&name.as_str()));
                fields.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    strip(&mut reply);
    let named = [
        (&ids.user, "USER"),
        (&ids.conversation, "CONVERSATION"),
        (&ids.execution, "EXECUTION"),
    ];
    named
        .into_iter()
        .fold(reply.to_string(), |text, (id, kind)| text.replace(id, kind))
}
