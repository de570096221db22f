//! Holds the tools to what the release offered and answered. The `settings` suite includes this too.

use sandglass_e2e::{Mcp, Value, repository, unique};

/// The members of a result that depend only on the call. The others need only keep their type.
const EXACT: [&str; 14] = [
    "alive",
    "continued",
    "exitCode",
    "language",
    "line",
    "mimeType",
    "outcome",
    "output",
    "partial",
    "size",
    "stdout",
    "success",
    "text",
    "valid",
];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository().join("fixtures/5bedbfa/tools").join(name))
        .expect("the fixture")
}

/// Compares `tools/list` with the fixture `NAME.json`, and repeats the calls in `NAME-calls.json`.
pub async fn check(mcp: &Mcp, name: &str) {
    let tools = mcp.tools().await;
    for released in
        serde_json::from_str::<Vec<Value>>(&fixture(&format!("{name}.json"))).expect("tools")
    {
        let name = &released["name"];
        let current = tools
            .iter()
            .find(|tool| tool["name"] == *name)
            .unwrap_or_else(|| panic!("{name} is gone"));
        for (member, side) in [("inputSchema", Side::Input), ("outputSchema", Side::Output)] {
            compare_schemas(
                &current[member],
                &released[member],
                side,
                &format!("{name}.{member}"),
            );
        }
    }

    let calls = fixture(&format!("{name}-calls.json")).replace("CONVERSATION", &unique("released"));
    for call in serde_json::from_str::<Vec<Value>>(&calls).expect("calls") {
        let current = mcp
            .call(
                call["tool"].as_str().expect("a name"),
                call["arguments"].clone(),
            )
            .await;
        let released = &call["result"];
        assert_eq!(
            current.is_error(),
            released["isError"] == true,
            "{current:?}"
        );
        if let Err(member) = compare_results(
            &current.raw["structuredContent"],
            &released["structuredContent"],
            "",
        ) {
            panic!("{member}\n{current:?}");
        }
        // Clients of other servers parse the first text block.
        let parsed = |result: &Value| {
            serde_json::from_str::<Value>(result["content"][0]["text"].as_str()?).ok()
        };
        if let Some(released) = parsed(released).filter(Value::is_object) {
            let compared =
                compare_results(&parsed(&current.raw).unwrap_or_default(), &released, "");
            assert_eq!(compared, Ok(()), "in the text of {current:?}");
        }
    }
}

#[derive(Clone, Copy)]
enum Side {
    Input,
    Output,
}

/// Requires that each call which was valid still is, and that each member which a result promised is still promised.
fn compare_schemas(current: &Value, released: &Value, side: Side, place: &str) {
    assert_eq!(current["type"], released["type"], "the type of {place}");
    let includes = |all: &Value, some: &Value| {
        some.as_array()
            .into_iter()
            .flatten()
            .all(|item| all.as_array().is_some_and(|all| all.contains(item)))
    };
    let is_compatible = match side {
        Side::Input => includes(&released["required"], &current["required"]),
        Side::Output => includes(&current["required"], &released["required"]),
    };
    assert!(
        is_compatible,
        "{place} requires {}, not {}",
        current["required"], released["required"]
    );
    assert!(
        current["enum"].is_null() || includes(&current["enum"], &released["enum"]),
        "the choices of {place}"
    );
    let range = |schema: &Value| {
        (
            schema["minimum"].as_i64().unwrap_or(i64::MIN),
            schema["maximum"].as_i64().unwrap_or(i64::MAX),
        )
    };
    let ((min, max), (released_min, released_max)) = (range(current), range(released));
    assert!(
        min <= released_min && max >= released_max,
        "the range of {place} is only {min} to {max}"
    );

    for (name, property) in released["properties"].as_object().into_iter().flatten() {
        compare_schemas(
            &current["properties"][name],
            property,
            side,
            &format!("{place}.{name}"),
        );
    }
    if let Some(items) = released.get("items") {
        compare_schemas(&current["items"], items, side, &format!("{place}[]"));
    }
}

/// Says what `current` lacks. `name` is the member that the two are values of.
fn compare_results(current: &Value, released: &Value, name: &str) -> Result<(), String> {
    match (current, released) {
        (Value::Object(_), Value::Object(members)) => members
            .iter()
            .try_for_each(|(name, released)| compare_results(&current[name], released, name)),
        (Value::Array(items), Value::Array(released)) => released.iter().try_for_each(|released| {
            let is_there = items
                .iter()
                .any(|item| compare_results(item, released, name).is_ok());
            is_there
                .then_some(())
                .ok_or_else(|| format!("{name} has nothing like {released}"))
        }),
        _ if current == released => Ok(()),
        _ if !EXACT.contains(&name)
            && std::mem::discriminant(current) == std::mem::discriminant(released) =>
        {
            Ok(())
        }
        _ => Err(format!("{name} was {released}, and is {current}")),
    }
}
