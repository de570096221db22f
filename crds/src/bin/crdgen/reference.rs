//! The resource reference, as Markdown.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};

/// A section for each definition, with a table row for each field.
pub fn page(definitions: &[CustomResourceDefinition]) -> String {
    let mut page =
        "# Resources\n\n<!-- Generated from crds/src by `cargo xtask generate`. -->\n".to_owned();
    for spec in definitions.iter().map(|definition| &definition.spec) {
        for version in &spec.versions {
            let Some(schema) = version
                .schema
                .as_ref()
                .and_then(|it| it.open_api_v3_schema.as_ref())
            else {
                continue;
            };
            page += &format!(
                "\n## {}\n\n{} `{}/{}`, scope {}.\n\n| Field | Type | Meaning |\n|---|---|---|\n",
                spec.names.kind,
                description(schema),
                spec.group,
                version.name,
                spec.scope
            );
            rows(&mut page, "", schema);
        }
    }
    page
}

fn rows(page: &mut String, prefix: &str, object: &JSONSchemaProps) {
    for (name, field) in object.properties.iter().flatten() {
        let required = object
            .required
            .iter()
            .flatten()
            .any(|required| required == name);
        let required = if required { ", required" } else { "" };
        *page += &format!(
            "| `{prefix}{name}` | {}{required} | {} |\n",
            kind(field),
            description(field)
        );
        match items(field) {
            // Conditions have the shape that they have everywhere in Kubernetes.
            Some(_) if name == "conditions" => {}
            Some(item) => rows(page, &format!("{prefix}{name}[]."), item),
            None => rows(page, &format!("{prefix}{name}."), field),
        }
    }
}

fn items(field: &JSONSchemaProps) -> Option<&JSONSchemaProps> {
    match field.items.as_ref()? {
        JSONSchemaPropsOrArray::Schema(item) => Some(item),
        JSONSchemaPropsOrArray::Schemas(_) => None,
    }
}

fn kind(field: &JSONSchemaProps) -> String {
    let choices: Vec<_> = field
        .enum_
        .iter()
        .flatten()
        .filter_map(|choice| choice.0.as_str())
        .collect();
    match items(field) {
        Some(item) => format!("list of {}", kind(item)),
        None if choices.is_empty() => field.type_.clone().unwrap_or_default(),
        None => format!("`{}`", choices.join("`, `")),
    }
}

fn description(field: &JSONSchemaProps) -> String {
    field
        .description
        .as_deref()
        .unwrap_or_default()
        .replace('\n', " ")
}
