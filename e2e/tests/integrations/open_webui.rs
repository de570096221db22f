//! The description as a model's tools, called in the way that Open WebUI calls them.

use reqwest::{Method, Url};
use sandglass_e2e::{Mcp, Value, json};

use crate::support::{Application, send};

struct Tools {
    caller: Mcp,
    description: Value,
}

impl Tools {
    /// Open WebUI reads the description once for all users, so without their headers.
    async fn load(caller: &Mcp) -> Self {
        let (_, text) = send(caller, Method::GET, "/openapi.json").await;
        Self {
            caller: (caller.as_user("alice")).with_header("sandglass-conversation", "chat"),
            description: serde_json::from_str(&text).expect("a description"),
        }
    }

    /// The path, the method and the description of an operation.
    fn find(&self, name: &str) -> (&str, Method, &Value) {
        let paths = self.description["paths"].as_object().expect("paths");
        for (path, operations) in paths {
            for (method, operation) in operations.as_object().expect("operations") {
                if operation["operationId"] == name {
                    let method = method.to_uppercase().parse().expect("a method");
                    return (path, method, operation);
                }
            }
        }
        panic!("there is no tool {name}");
    }

    /// A tool has one flat set of arguments. If its operation takes any body, they are all sent as JSON too.
    async fn call(&self, name: &str, arguments: Value) -> (u16, String) {
        let (path, method, operation) = self.find(name);
        let as_python_prints = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Bool(true) => "True".into(),
            Value::Bool(false) => "False".into(),
            other => other.to_string(),
        };
        let (mut path, mut url) = (
            path.to_owned(),
            Url::parse(&self.caller.url).expect("a URL"),
        );
        for parameter in operation["parameters"].as_array().into_iter().flatten() {
            let name = parameter["name"].as_str().expect("a name");
            let Some(value) = arguments.get(name).map(as_python_prints) else {
                continue;
            };
            if parameter["in"] == "path" {
                path = path.replace(&format!("{{{name}}}"), &value.replace('/', "%2F"));
            } else {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        let target = format!("{path}?{}", url.query().unwrap_or_default());
        let request = self.caller.route(method.clone(), &target);
        let request = match (method, operation.get("requestBody")) {
            (Method::GET, _) => request,
            (_, Some(_)) => request.json(&arguments),
            (_, None) => request.json(&json!({})),
        };
        let response = request.send().await.expect("the gateway answers");
        let status = response.status().as_u16();
        (status, response.text().await.expect("a whole answer"))
    }
}

#[tokio::test]
async fn a_model_can_work_with_the_operations_as_tools() {
    let application = Application::new().await;
    let tools = Tools::load(&application.caller).await;
    let code = "mkdir out; echo -n 42 > out/a.txt";
    let arguments = json!({"language": "bash", "code": code, "conversation_id": "invented"});
    let (status, run) = tools.call("execute_code", arguments).await;
    let run: Value = serde_json::from_str(&run).unwrap();
    // The result tells the model which id the file tools need.
    assert_eq!((status, &run["conversation_id"]), (200, &json!("chat")));
    let execution = json!({"execution": run["execution"], "wait_seconds": 25});
    for tool in ["wait_for_run", "cancel_run"] {
        assert_eq!(tools.call(tool, execution.clone()).await.0, 200, "{tool}");
    }

    let file = json!({"id": "chat", "name": "out/a.txt"});
    let (status, refusal) = tools.call("upload_file", file.clone()).await;
    assert!(
        status == 400 && refusal.contains("execute_code"),
        "{refusal}"
    );
    assert_eq!(
        tools.call("read_file", file.clone()).await,
        (200, "42".into())
    );

    let folder = json!({"id": "chat", "name": "out", "recursive": true});
    assert_eq!(
        tools.call("delete_file", folder).await,
        (204, String::new())
    );
    assert_eq!(tools.call("read_file", file).await.0, 404);
}

#[tokio::test]
async fn a_json_file_is_not_taken_for_a_tools_arguments() {
    let application = Application::new().await;
    let caller = &application.caller;
    let (path, content) = (
        "/v1/conversations/chat/files/a.json",
        json!({"id": "chat", "name": "Alice"}),
    );
    let stored = caller.route(Method::PUT, path).json(&content).send().await;
    assert_eq!(stored.unwrap().status(), 200);
    let read = send(caller, Method::GET, path).await;
    assert_eq!(read, (200, content.to_string()));
}
