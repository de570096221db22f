//! Every route answers for another user's ids as it does for ids that do not exist.

use reqwest::Method;
use sandglass_e2e::{Value, json};

use super::{
    client::{LibreChat, declared_routes, new_user, path_to, reply, turn_on},
    keys::{keys, token},
};

/// Deleting comes last, so that the owner can try them all in turn.
const ROUTES: [(Method, &str); 7] = [
    (Method::POST, "/exec"),
    (Method::POST, "/upload"),
    (Method::POST, "/upload/batch"),
    (Method::GET, "/download/{session}/{file}"),
    (Method::GET, "/files/{session}"),
    (Method::GET, "/sessions/{session}/objects/{file}"),
    (Method::DELETE, "/files/{session}/{file}"),
];

/// Sends a file's ids, and its owner's, wherever the route could read them. Gives the answer without its new ids.
async fn attempt(app: &LibreChat, route: &(Method, &str), owner: &str, file: &Value) -> Value {
    let (method, route) = route.clone();
    let query = format!("?kind=user&id={owner}&session_id={{session}}");
    let path = path_to(&format!("{route}{query}"), file);
    let (status, mut body) = if route.starts_with("/upload") {
        let answer = app.send_form(&path, &[("a", "replaced")]).await;
        assert_ne!(answer.1["storage_session_id"], file["storage_session_id"]);
        answer
    } else if route == "/exec" {
        let session = &file["storage_session_id"];
        let run = json!({"lang": "bash", "code": "cat a", "user_id": owner, "session_id": session, "files": [file]});
        reply(app.request(method, &path).json(&run)).await
    } else {
        reply(app.request(method, &path)).await
    };
    for new_id in ["/session_id", "/storage_session_id", "/files/0/fileId"] {
        body.pointer_mut(new_id).map(Value::take);
    }
    json!([status, body])
}

#[test]
fn the_table_has_every_route() {
    let listed = ROUTES.map(|(method, path)| (method.to_string(), path.to_owned()));
    assert_eq!(declared_routes(), listed.into());
}

#[tokio::test]
async fn another_users_ids_are_like_ids_that_do_not_exist() {
    let (gateway, owner) = (turn_on().await, new_user());
    let owners_app = LibreChat::signed_for(&gateway, &owner).await;
    let file = owners_app.upload("a", "private").await;
    let unknown = json!({"id": "b".repeat(21), "storage_session_id": "c".repeat(21), "name": "a"});

    let other_tenant = token(&keys().await.ed25519, &owner, &json!({"tenant_id": "b"}));
    let other_user = LibreChat::signed_for(&gateway, &new_user()).await;
    let strangers = [
        other_user
            .with("user-id", &owner)
            .with("sandglass-user", &owner),
        LibreChat::with_token(&gateway, &other_tenant),
        LibreChat::with_api_key(&gateway).with("user-id", &new_user()),
    ];
    for route in &ROUTES {
        let for_nothing = attempt(&owners_app, route, &owner, &unknown).await;
        for stranger in &strangers {
            let answer = attempt(stranger, route, &owner, &file).await;
            assert_eq!(answer, for_nothing, "{route:?}");
        }
        assert_eq!(owners_app.download(&file).await, (200, json!("private")));
        // The ids are real: they get their owner another answer, unless the route takes none.
        let for_owner = attempt(&owners_app, route, &owner, &file).await;
        let takes_no_ids = route.1.starts_with("/upload");
        assert_eq!(for_owner == for_nothing, takes_no_ids, "{for_owner}");
    }
}
