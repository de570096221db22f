//! Which tools there are, and which of them a caller is shown.

use std::sync::Arc;

use sandglass_core::Offer;

use super::{
    compatible, end_session, execute_code, files, list_runners, long_runs,
    tool::{Definition, Tool},
    validate_code,
};

use crate::wire::call::CONVERSATION_ARGUMENTS;

/// Tools that are listed whenever the installation can serve them.
pub fn usual() -> impl Iterator<Item = &'static Tool> {
    [
        &execute_code::TOOL,
        &validate_code::TOOL,
        &list_runners::TOOL,
        &end_session::TOOL,
    ]
    .into_iter()
    .chain(files::TOOLS)
    .chain([&long_runs::WAIT, &long_runs::CANCEL])
}

/// Tools under the names that other code-execution servers use. They overlap with the usual ones, which makes a
/// model choose worse, so they are listed only on request.
pub fn for_other_clients() -> impl Iterator<Item = &'static Tool> {
    compatible::TOOLS.iter()
}

pub fn find(name: &str) -> Option<&'static Tool> {
    usual()
        .chain(for_other_clients())
        .find(|tool| tool.name == name)
}

/// The file tools can wait long for their turn, and say nothing meanwhile.
pub fn reports_progress(name: &str) -> bool {
    !files::TOOLS.iter().any(|tool| tool.name == name)
}

pub fn listed(offer: &Offer) -> Vec<rmcp::model::Tool> {
    let tools =
        usual().chain(for_other_clients().filter(|_| offer.settings.gateway.list_all_tools));
    let describe = |tool: &Tool| {
        let Definition {
            title,
            description,
            input,
            output,
            annotations,
        } = (tool.define)(offer)?;
        let input = if offer.has_fixed_conversation {
            input.without(&CONVERSATION_ARGUMENTS)
        } else {
            input
        };
        let listed = rmcp::model::Tool::new(tool.name, description, input.build())
            .with_title(title)
            .with_raw_output_schema(Arc::new(output.build()))
            .with_annotations(annotations);
        Some(listed)
    };
    tools.filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use sandglass_core::settings::Settings;
    use serde_json::{Value, json};

    use super::*;

    fn as_json(offer: &Offer) -> Vec<Value> {
        listed(offer).iter().map(|tool| json!(tool)).collect()
    }

    fn assert_plain(path: &str, schema: &Value) {
        let known = [
            "type",
            "description",
            "properties",
            "required",
            "items",
            "enum",
            "minimum",
            "maximum",
        ];
        for keyword in schema.as_object().unwrap().keys() {
            assert!(known.contains(&keyword.as_str()), "{path} has {keyword}");
        }
        assert!(schema["type"].is_string(), "{path} has no single type");
        assert_ne!(schema["enum"], json!([]), "{path}");
        if schema["type"] == "array" {
            assert_plain(&format!("{path}[]"), &schema["items"]);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(
                property["description"].is_string(),
                "{path}.{name} has no description"
            );
            assert_plain(&format!("{path}.{name}"), property);
        }
    }

    #[test]
    fn every_schema_is_flat_and_plainly_typed() {
        let settings = Offer::fullest_settings();
        let tools = as_json(&Offer::fullest(&settings));
        assert_eq!(tools.len(), usual().chain(for_other_clients()).count());
        for tool in tools {
            for side in ["inputSchema", "outputSchema"] {
                assert!(tool[side]["properties"].is_object());
                assert_plain(&format!("{}.{side}", tool["name"]), &tool[side]);
            }
        }
    }

    #[test]
    fn a_caller_with_egress_rules_is_told_its_first_hosts() {
        let mut settings = Settings::default();
        let hosts: Vec<_> = (1..=9)
            .map(|number| format!("api{number}.example.com"))
            .collect();
        let rules = json!({"ruleSets": {
            "ours": [{"hosts": ["db.example.com"], "ports": [5432]}, {"hosts": hosts, "ports": [443]}],
            "theirs": [{"hosts": ["other.example.com"], "ports": [443]}],
        }});
        settings.egress = serde_json::from_value(rules).unwrap();
        let mut offer = Offer::fullest(&settings);
        assert!(
            !json!(as_json(&offer)[0])
                .to_string()
                .contains("example.com")
        );

        offer.allowance.egress = vec!["ours".into()];
        let tool = &as_json(&offer)[0];
        let named = "db.example.com:5432, api1.example.com, api2.example.com, api3.example.com, api4.example.com and 5 more";
        for text in [
            &tool["description"],
            &tool["inputSchema"]["properties"]["network"]["description"],
        ] {
            assert!(text.as_str().unwrap().contains(named), "{text}");
        }
        assert_eq!(offer.hosts().len(), 10);
    }

    #[test]
    fn no_tool_takes_a_conversation_that_the_application_has_fixed() {
        let settings = Offer::fullest_settings();
        for tool in as_json(&Offer {
            has_fixed_conversation: true,
            ..Offer::fullest(&settings)
        }) {
            let shown = format!("{} {}", tool["description"], tool["inputSchema"]);
            assert!(
                !CONVERSATION_ARGUMENTS
                    .iter()
                    .any(|name| shown.contains(name)),
                "{shown}"
            );
        }
    }

    #[test]
    fn only_what_the_installation_allows_is_offered() {
        let settings = Settings::default();
        let tools = as_json(&Offer {
            allowance: sandglass_crds::Allowance {
                background_runs: 0,
                ..Default::default()
            },
            store: false,
            snippets: Vec::new(),
            ..Offer::fullest(&settings)
        });
        let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
        assert_eq!(names, ["execute_code", "validate_code", "list_runners"]);
        assert_eq!(
            tools[0]["inputSchema"]["required"],
            json!(["language", "code"])
        );
        for absent in [
            "`network`",
            "\"network\"",
            "`packages`",
            "\"packages\"",
            "conversation_id",
            "snippet_name",
            "keep_state",
            "errorOutput",
            "background",
            "Running",
        ] {
            assert!(!tools[0].to_string().contains(absent), "{absent}");
        }
    }
}
