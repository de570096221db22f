//! The little that the bridge must know about a client's message.

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Message {
    /// As it came.
    pub bytes: Vec<u8>,
    /// Present on a request, and only there.
    pub id: Option<Value>,
    pub method: String,
    pub params: Params,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    pub name: Option<String>,
    pub arguments: Option<Box<RawValue>>,
    task_id: Option<String>,
    request_id: Option<Value>,
    #[serde(rename = "_meta")]
    meta: Value,
}

impl Message {
    /// The error is the reply to send.
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.starts_with(BYTE_ORDER_MARK) {
            bytes.drain(..BYTE_ORDER_MARK.len());
        }
        let json: &RawValue = serde_json::from_slice(&bytes).map_err(|cause| {
            error(
                &Value::Null,
                PARSE_ERROR,
                &format!("The line is not JSON: {cause}."),
            )
        })?;
        let invalid = |id: &Value| {
            error(
                id,
                INVALID_REQUEST,
                "Each line must be one JSON-RPC message.",
            )
        };
        let envelope = serde_json::from_str::<Envelope>(json.get())
            .ok()
            .filter(|_| json.get().starts_with('{'));
        let Envelope {
            id,
            method,
            params,
            result,
            error,
        } = envelope.ok_or_else(|| invalid(&Value::Null))?;
        // Parameters of the wrong shape are the gateway's to refuse.
        let params = params
            .and_then(|params| serde_json::from_str(params.get()).ok())
            .unwrap_or_default();
        match method {
            Some(method) => Ok(Self {
                id,
                method,
                params,
                bytes,
            }),
            None if result.or(error).is_some() => Ok(Self {
                id: None,
                method: String::new(),
                params,
                bytes,
            }),
            None => Err(invalid(&id.unwrap_or_default())),
        }
    }

    /// The revision that the message names for itself, as all do from 2026-07-28 on.
    pub fn own_revision(&self) -> Option<&str> {
        self.params.meta["io.modelcontextprotocol/protocolVersion"].as_str()
    }

    /// The tool or the task that a request is about, which its `Mcp-Name` header must repeat.
    pub fn name(&self) -> Option<&str> {
        if self.method.starts_with("tasks/") {
            self.params.task_id.as_deref()
        } else {
            self.params.name.as_deref()
        }
    }

    /// The id of the user or the conversation that `_meta` has under `key`.
    pub fn id_in_meta(&self, key: &str) -> anyhow::Result<Option<&str>> {
        let id = self.params.meta.get(key).map(|id| {
            (id.as_str().filter(|id| !id.is_empty()))
                .with_context(|| format!("`{key}` in `_meta` must be a string that is not empty."))
        });
        id.transpose()
    }

    pub fn cancelled_id(&self) -> Option<&Value> {
        self.params
            .request_id
            .as_ref()
            .filter(|_| self.method == "notifications/cancelled")
    }
}

pub fn error(id: &Value, code: i32, message: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_line_gets_the_error_that_json_rpc_gives_it() {
        for (line, code) in [
            (&br#"{"jsonrpc":"#[..], PARSE_ERROR),
            (b"\"\xff\"", PARSE_ERROR),
            (br#"[1, "ping", null, null, null]"#, INVALID_REQUEST),
            (br#"{"id": 1}"#, INVALID_REQUEST),
        ] {
            let reply: Value =
                serde_json::from_str(&Message::parse(line.into()).err().unwrap()).unwrap();
            assert_eq!(reply["error"]["code"], code, "{reply}");
        }
    }

    #[test]
    fn only_a_request_has_an_id() {
        let id = |line: &str| Message::parse(line.into()).ok().unwrap().id;
        assert_eq!(
            id("\u{feff}{\"id\": 0, \"method\": \"ping\", \"params\": 7}"),
            Some(json!(0))
        );
        assert_eq!(id(r#"{"method": "notifications/initialized"}"#), None);
        assert_eq!(id(r#"{"id": 3, "result": {}}"#), None);
    }
}
