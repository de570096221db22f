//! LibreChat's requests.

use std::{collections::BTreeSet, fs};

use reqwest::{Method, RequestBuilder};
use sandglass_e2e::{Cluster, Mcp, Value, json, repository};

use super::keys::{keys, token};

/// Turns the API on for the caller `default`, and gives that caller, whose token is the API key.
pub async fn turn_on() -> Mcp {
    let (cluster, keys) = (Cluster::connect().await, keys().await);
    let public_keys = [keys.ed25519.public_key_pem(), keys.rsa.public_key_pem()];
    let librechat = json!({"enabled": true, "caller": "default", "publicKeys": public_keys});
    let values = crate::without_pools(json!({"gateway": {"librechat": librechat}}));
    cluster.configure(values).await;
    cluster.mcp()
}

/// An id like those of LibreChat's database.
pub fn new_user() -> String {
    hex::encode(rand::random::<[u8; 12]>())
}

#[derive(Clone)]
pub struct LibreChat {
    gateway: Mcp,
    headers: Vec<(&'static str, String)>,
}

impl LibreChat {
    pub fn without_credentials(gateway: &Mcp) -> Self {
        Self {
            gateway: gateway.clone(),
            headers: Vec::new(),
        }
    }

    pub async fn signed_for(gateway: &Mcp, user: &str) -> Self {
        Self::with_token(gateway, &token(&keys().await.ed25519, user, &json!({})))
    }

    pub fn with_token(gateway: &Mcp, token: &str) -> Self {
        Self::without_credentials(gateway).with("authorization", &format!("Bearer {token}"))
    }

    pub fn with_api_key(gateway: &Mcp) -> Self {
        Self::without_credentials(gateway).with("x-api-key", &gateway.token)
    }

    /// The same, with one more header.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.clone();
        changed.headers.push((name, value.into()));
        changed
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/librechat{path}", self.gateway.base_url());
        let request = self.gateway.http.request(method, url);
        (self.headers.iter()).fold(request, |request, (name, value)| {
            request.header(*name, value)
        })
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        reply(self.request(Method::GET, path)).await
    }

    pub async fn download(&self, file: &Value) -> (u16, Value) {
        self.get(&path_to("/download/{session}/{file}", file)).await
    }

    /// Requires a 200.
    pub async fn exec(&self, body: Value) -> Value {
        let (status, result) = reply(self.request(Method::POST, "/exec").json(&body)).await;
        assert_eq!(status, 200, "{result}");
        result
    }

    /// Sends the form that Node's `form-data` would.
    pub async fn send_form(&self, path: &str, files: &[(&str, &str)]) -> (u16, Value) {
        let part = |names: &str, content: &str| {
            format!("--edge\r\nContent-Disposition: form-data; {names}\r\n\r\n{content}\r\n")
        };
        let mut form = part(r#"name="kind""#, "user") + &part(r#"name="id""#, "anyone");
        for (name, content) in files {
            form += &part(&format!(r#"name="file"; filename="{name}""#), content);
        }
        let request = self
            .request(Method::POST, path)
            .header("content-type", "multipart/form-data; boundary=edge");
        reply(request.body(form + "--edge--\r\n")).await
    }

    /// Gives the file as a run's `files` name it.
    pub async fn upload(&self, name: &str, content: &str) -> Value {
        let (_, stored) = self.send_form("/upload", &[(name, content)]).await;
        assert_eq!(stored["message"], "success", "{stored}");
        reference(&stored, 0)
    }
}

/// One file of an upload's reply, as a run's `files` name it.
pub fn reference(stored: &Value, index: usize) -> Value {
    let (file, session) = (&stored["files"][index], &stored["storage_session_id"]);
    json!({"id": file["fileId"], "name": file["filename"], "storage_session_id": session, "kind": "user"})
}

/// Fills a file's ids into a route.
pub fn path_to(route: &str, file: &Value) -> String {
    let id = |name: &str| file[name].as_str().expect("an id");
    route
        .replace("{session}", id("storage_session_id"))
        .replace("{file}", id("id"))
}

/// The status, and the body as JSON or else as a string.
pub async fn reply(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.expect("the gateway answers");
    let status = response.status().as_u16();
    let text = response.text().await.expect("a whole answer");
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// The method and path of each route in the door's source.
pub fn declared_routes() -> BTreeSet<(String, String)> {
    let mut routes = BTreeSet::new();
    for entry in fs::read_dir(repository().join("gateway/src/librechat")).expect("the door") {
        let source = fs::read_to_string(entry.expect("an entry").path()).expect("a source file");
        for rest in source.split(".route(").skip(1) {
            let path = rest.split('"').nth(1).expect("a path");
            let handlers = rest.split(".route_layer(").next().unwrap_or(rest);
            let methods: Vec<_> = ["get", "post", "put", "patch", "delete"]
                .into_iter()
                .filter(|method| handlers.contains(&format!("{method}(")))
                .map(|method| (method.to_uppercase(), path.to_owned()))
                .collect();
            assert!(!methods.is_empty(), "the method of {path} is not known");
            routes.extend(methods);
        }
    }
    assert!(!routes.is_empty(), "the door's routes were not found");
    routes
}
