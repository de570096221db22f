//! `/openapi.json`: the handlers' own description, fitted to the installation and to whoever reads it.
//!
//! The schemas that MCP has too come from `wire`, so that both doors offer exactly the same.

use std::sync::Arc;

use axum::{
    Json,
    extract::{FromRequestParts, Query, State},
};
use http::{header::AUTHORIZATION, request::Parts};
use sandglass_core::{BaseUrl, MAX_ID_BYTES, Offer};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::openapi::OpenApi;

use super::{
    files::StoredFile,
    problem::{MEDIA_TYPE, Problem},
};
use crate::{
    app::App,
    http::{Authenticated, CONVERSATION_HEADER, Refusal, USER_HEADER, hosts::base_url},
    wire::{
        background, call::CONVERSATION_ARGUMENTS, description::description, file_list::FileList,
        run_input, run_output::RunOutput, runners::Listing, schema::Schema,
    },
};

/// With these, a model whose calls name no user could erase anyone, or list everyone.
const APPLICATION_ONLY: [&str; 2] = ["/v1/users/{user}", "/v1/usage"];
/// A result here has links, and no images.
const ONLY_OVER_MCP: &str = ", with PNG and JPEG images shown";
const NEED_A_STORE: [&str; 4] = [
    "/v1/conversations",
    "/v1/conversations/{id}/files",
    "/v1/conversations/{id}/files/{name}",
    "/v1/usage",
];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Sandglass",
        description = "Runs code in an isolated sandbox, and keeps each conversation's files."
    ),
    components(schemas(Problem))
)]
struct Base;

#[derive(Deserialize, Clone, Copy, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    /// Has nothing with which a model could act as another user.
    #[default]
    Model,
    Application,
}

#[derive(Deserialize)]
pub struct Reader {
    #[serde(default)]
    audience: Audience,
}

pub fn base() -> OpenApi {
    <Base as utoipa::OpenApi>::openapi()
}

/// It needs no token, since generators send none. With one, it describes what that caller may do.
pub async fn serve(
    described: Arc<OpenApi>,
    State(app): State<Arc<App>>,
    Query(reader): Query<Reader>,
    mut parts: Parts,
) -> Result<Json<Value>, Refusal> {
    let base = base_url(&parts, &app.settings().gateway)?;
    let offer = if parts.headers.contains_key(AUTHORIZATION) {
        app.catalog
            .offer(&Authenticated::from_request_parts(&mut parts, &app).await?.0)
    } else {
        app.catalog.public_offer()
    };
    Ok(Json(document(&described, &offer, reader.audience, &base)))
}

fn document(described: &OpenApi, offer: &Offer, audience: Audience, base: &BaseUrl) -> Value {
    let mut document = json!(described);
    document["servers"] = json!([{"url": base.0}]);
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    for (name, schema) in shared_schemas(offer) {
        document["components"]["schemas"][name] = schema;
    }
    document["paths"]["/v1/runs"]["post"]["description"] =
        description(offer).replace(ONLY_OVER_MCP, "").into();

    let mut paths = Map::new();
    for (route, mut operations) in take_object(&mut document["paths"]) {
        // The router's wildcard, which lets a name have slashes, is a plain parameter in OpenAPI.
        let path = route.replace("{*", "{");
        if (APPLICATION_ONLY.contains(&&*path) && audience == Audience::Model)
            || (NEED_A_STORE.contains(&&*path) && !offer.store)
        {
            continue;
        }
        for operation in operations
            .as_object_mut()
            .into_iter()
            .flat_map(Map::values_mut)
        {
            complete(operation, audience);
        }
        paths.insert(path, operations);
    }
    document["paths"] = paths.into();
    document
}

fn shared_schemas(offer: &Offer) -> [(&'static str, Value); 6] {
    let mut request = background::add_to_input(run_input::schema(offer), offer);
    if offer.has_fixed_conversation {
        request = request.without(&CONVERSATION_ARGUMENTS);
    }
    // Any run can be read before it has ended, and a caller may have more than the offer that was described.
    let result = background::add_to_output(Schema::of::<RunOutput>());
    [
        ("RunRequest", request.build().into()),
        ("RunResult", result.build().into()),
        (
            "Runners",
            Listing::schema_within::<Listing>(offer).build().into(),
        ),
        ("FileList", Schema::of::<FileList>().build().into()),
        ("StoredFile", Schema::of::<StoredFile>().build().into()),
        (
            "Content",
            json!({"type": "string", "format": "binary", "description": "A file's bytes."}),
        ),
    ]
}

/// Adds what all operations have in common.
fn complete(operation: &mut Value, audience: Audience) {
    // utoipa would group them by Rust module.
    operation["tags"] = json!(["sandglass"]);
    let problem = json!({MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let retry = json!({"description": "Seconds until another try is likely to work.", "schema": {"type": "integer"}});
    operation["responses"]["default"] = json!({
        "description": "A problem. What belongs to someone else is a 404, like what does not exist.",
        "headers": {"Retry-After": retry},
        "content": problem,
    });
    if let Some(body) = operation.get_mut("requestBody") {
        body["required"] = true.into();
    }
    // Open WebUI would offer a header as an argument, and then not send it.
    if let Some(Value::Array(parameters)) = operation.get_mut("parameters") {
        parameters.retain(|it| audience == Audience::Application || it["in"] != "header");
    }
    if audience == Audience::Application {
        let header = |(name, description)| {
            let schema = json!({"type": "string", "minLength": 1, "maxLength": MAX_ID_BYTES});
            json!({"name": name, "in": "header", "description": description, "schema": schema})
        };
        let headers = [
            (
                USER_HEADER,
                "One of the caller's own users. The request then reaches only what is theirs.",
            ),
            (
                CONVERSATION_HEADER,
                "Fixes the conversation. The request then reaches no other.",
            ),
        ];
        let own = operation["parameters"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        operation["parameters"] = own.into_iter().chain(headers.map(header)).collect();
    }
}

fn take_object(value: &mut Value) -> Map<String, Value> {
    value
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(audience: Audience) -> Value {
        let settings = Offer::fullest_settings();
        let described = crate::rest::operations().into_openapi();
        document(
            &described,
            &Offer::fullest(&settings),
            audience,
            &BaseUrl("http://h".into()),
        )
    }

    #[test]
    fn a_model_is_offered_no_way_to_name_a_user() {
        let [model, application] =
            [Audience::Model, Audience::Application].map(|it| described(it).to_string());
        for hidden in [[USER_HEADER, CONVERSATION_HEADER], APPLICATION_ONLY].concat() {
            assert!(
                !model.contains(hidden) && application.contains(hidden),
                "{hidden}"
            );
        }
    }

    #[test]
    fn a_model_is_offered_no_header_and_promised_no_image() {
        let model = described(Audience::Model).to_string();
        assert!(!model.contains(r#""in":"header""#) && !model.contains("images shown"));
    }

    #[test]
    fn every_operation_can_be_a_tool_and_every_reference_resolves() {
        let document = described(Audience::Application);
        for (path, operations) in document["paths"].as_object().unwrap() {
            for operation in operations.as_object().unwrap().values() {
                for field in ["operationId", "summary", "description"] {
                    assert!(operation[field].is_string(), "{path} has no {field}");
                }
            }
        }
        assert!(
            NEED_A_STORE
                .iter()
                .all(|path| document["paths"][path].is_object())
        );
        for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
            let target = reference.split('"').next().unwrap();
            assert!(document.pointer(target).is_some(), "{target}");
        }
    }
}
