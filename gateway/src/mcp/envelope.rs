//! Opens a JSON-RPC message before rmcp sees it.
//!
//! rmcp parses arguments into `serde_json::Value`, several times over, which rounds big integers and
//! multiplies a large upload. So the arguments go around it, as the bytes that were sent.

use bytes::Bytes;
use http::StatusCode;
use rmcp::model::{ErrorCode, RequestId};
use serde_json::{Value, value::RawValue};

use super::tools;
use crate::{
    http::Refusal,
    wire::json::{self, Fields},
};

/// The most that a message may hold besides tool arguments.
const MAX_ENVELOPE_BYTES: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// What the specification requires of `initialize` and a hand-written request leaves out.
const INITIALIZE_DEFAULTS: &[(&str, &str)] = &[
    ("protocolVersion", r#""2025-03-26""#),
    ("capabilities", "{}"),
    ("clientInfo", r#"{"name":"unknown","version":"0"}"#),
];

pub struct Opened {
    /// The message without tool arguments.
    pub message: Vec<u8>,
    pub arguments: Option<Bytes>,
    pub purpose: Purpose,
}

/// The messages that the route treats in ways of their own.
#[derive(Debug, PartialEq)]
pub enum Purpose {
    Initialize { client: String },
    Call { id: RequestId, gets_progress: bool },
    Cancel(RequestId),
    Other,
}

pub fn open(body: &Bytes) -> Result<Opened, Refusal> {
    let json = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
    if json.trim_ascii_start().starts_with(b"[") {
        return Err(invalid(
            "Batches are not supported: send each JSON-RPC message in its own request.",
        ));
    }
    let message = json::fields(json).map_err(|error| unreadable(&error))?;
    let id = message.get("id").copied();
    split(body, message).map_err(|refusal| refusal.answering(id))
}

fn split(body: &Bytes, message: Fields) -> Result<Opened, Refusal> {
    let method = message
        .get("method")
        .and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
    let mut arguments = None;
    let params = match method.as_deref() {
        Some("tools/call") => {
            let mut params = params(&message)?;
            arguments = params
                .remove("arguments")
                .map(|raw| body.slice_ref(raw.get().as_bytes()));
            Some(join(&params)?)
        }
        Some("initialize") => {
            let mut params = params(&message)?;
            // A revision that names itself only in `_meta` has no handshake, and must be told so.
            let is_handshake =
                params.contains_key("protocolVersion") || !params.contains_key("_meta");
            for (name, default) in INITIALIZE_DEFAULTS.iter().filter(|_| is_handshake) {
                let default = serde_json::from_str(default).map_err(|error| unreadable(&error))?;
                params.entry((*name).to_owned()).or_insert(default);
            }
            Some(join(&params)?)
        }
        _ => None,
    };
    let mut message: Fields = message;
    if let Some(params) = &params {
        message.insert("params".to_owned(), params);
    }
    Ok(Opened {
        // This comes first, since it bounds what `purpose` parses.
        message: join(&message)?.get().as_bytes().to_vec(),
        arguments,
        purpose: purpose(method.as_deref(), &message).unwrap_or(Purpose::Other),
    })
}

/// A message of the wrong shape has none, and is rmcp's to refuse.
fn purpose(method: Option<&str>, message: &Fields) -> Option<Purpose> {
    let field = |name: &str| serde_json::from_str::<Value>(message.get(name)?.get()).ok();
    let id = |value: Value| serde_json::from_value(value).ok();
    match method? {
        "initialize" => {
            let client = field("params")?["clientInfo"]["name"].as_str()?.to_owned();
            Some(Purpose::Initialize { client })
        }
        "tools/call" => {
            let params = field("params").unwrap_or_default();
            Some(Purpose::Call {
                id: id(field("id")?)?,
                gets_progress: !params["_meta"]["progressToken"].is_null()
                    && tools::reports_progress(params["name"].as_str().unwrap_or_default()),
            })
        }
        "notifications/cancelled" => {
            id(field("params")?.get("requestId")?.clone()).map(Purpose::Cancel)
        }
        _ => None,
    }
}

fn params<'a>(message: &Fields<'a>) -> Result<Fields<'a>, Refusal> {
    let Some(params) = message.get("params") else {
        return Ok(Fields::new());
    };
    json::fields(params.get().as_bytes()).map_err(|error| invalid(&format!("`params`: {error}.")))
}

fn join(fields: &Fields) -> Result<Box<RawValue>, Refusal> {
    if fields.values().map(|raw| raw.get().len()).sum::<usize>() > MAX_ENVELOPE_BYTES {
        return Err(invalid(&format!(
            "Apart from tool arguments, a message may hold at most {} KiB.",
            MAX_ENVELOPE_BYTES / 1024
        )));
    }
    let joined = serde_json::value::to_raw_value(fields).map_err(|error| unreadable(&error))?;
    json::check_depth(joined.get().as_bytes()).map_err(|error| invalid(&format!("{error}.")))?;
    Ok(joined)
}

fn invalid(message: &str) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message)
}

fn unreadable(error: &serde_json::Error) -> Refusal {
    if error.is_data() {
        return invalid(&format!("The body is not a JSON-RPC message: {error}."));
    }
    invalid(&format!("The body is not JSON: {error}.")).with_code(ErrorCode::PARSE_ERROR)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn opened(body: &str) -> (Value, Option<Bytes>) {
        let opened = open(&Bytes::copy_from_slice(body.as_bytes())).unwrap();
        (
            serde_json::from_slice(&opened.message).unwrap(),
            opened.arguments,
        )
    }

    #[test]
    fn arguments_go_around_untouched() {
        let arguments = r#"{"n": 18446744073709551629, "f": 2.0, "big": 1e999}"#;
        let (message, raw) = opened(&format!(
            "\u{feff}{{\"id\":7,\"method\":\"tools/call\",\"params\":{{\"name\":\"t\",\"arguments\":{arguments}}}}}"
        ));
        assert_eq!(
            message,
            json!({"id": 7, "method": "tools/call", "params": {"name": "t"}})
        );
        assert_eq!(raw.unwrap(), arguments);
    }

    #[test]
    fn initialize_gets_only_what_it_lacks() {
        let (message, _) =
            opened(r#"{"method":"initialize","params":{"protocolVersion":"2024-11-05"}}"#);
        assert_eq!(message["params"]["protocolVersion"], "2024-11-05");
        assert_eq!(message["params"]["capabilities"], json!({}));
    }

    #[test]
    fn a_call_and_its_cancel_name_the_same_id() {
        let call = |gets_progress| Purpose::Call {
            id: RequestId::Number(7),
            gets_progress,
        };
        let cancel = |params| json!({"method": "notifications/cancelled", "params": params});
        for (message, purpose) in [
            (json!({"id": 7, "method": "tools/call"}), call(false)),
            (
                json!({"id": 7, "method": "tools/call", "params": {"_meta": {"progressToken": 0}}}),
                call(true),
            ),
            (
                json!({"id": 7, "method": "tools/call", "params": {"name": "read_file", "_meta": {"progressToken": 0}}}),
                call(false),
            ),
            (
                cancel(json!({"requestId": 7})),
                Purpose::Cancel(RequestId::Number(7)),
            ),
            (
                cancel(json!({"requestId": "7"})),
                Purpose::Cancel(RequestId::String("7".into())),
            ),
            (cancel(json!({"requestId": {}})), Purpose::Other),
            (cancel(json!(7)), Purpose::Other),
            (
                json!({"method": "initialize"}),
                Purpose::Initialize {
                    client: "unknown".into(),
                },
            ),
        ] {
            assert_eq!(
                open(&message.to_string().into()).unwrap().purpose,
                purpose,
                "{message}"
            );
        }
    }

    #[test]
    fn a_bad_message_is_refused_with_its_id_where_it_has_one() {
        let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
        for (body, code, id, cause) in [
            (r#"{"jsonrpc":"#.to_owned(), -32700, Value::Null, "not JSON"),
            (String::new(), -32700, Value::Null, "not JSON"),
            ("[{}]".to_owned(), -32600, Value::Null, "Batches"),
            (
                "7".to_owned(),
                -32600,
                Value::Null,
                "not a JSON-RPC message",
            ),
            (
                r#"{"id":"a","method":"tools/call","params":3}"#.to_owned(),
                -32600,
                json!("a"),
                "`params`",
            ),
            (
                format!(r#"{{"id":1,"params":{deep}}}"#),
                -32600,
                json!(1),
                "nested",
            ),
            (
                format!(r#"{{"id":2,"params":"{}"}}"#, "x".repeat(70_000)),
                -32600,
                json!(2),
                "64 KiB",
            ),
        ] {
            let reply = open(&Bytes::from(body)).err().unwrap().body();
            assert_eq!(
                (&reply["error"]["code"], &reply["id"]),
                (&json!(code), &id),
                "{reply}"
            );
            assert!(
                reply["error"]["message"].as_str().unwrap().contains(cause),
                "{reply}"
            );
        }
    }
}
