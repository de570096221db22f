//! The CEL rules of an Execution.
//!
//! The API server evaluates every rule on every status write, and reading a field of the spec is slow there.
//! So the rules are on the whole object, where they can tell from the status that the spec needs no look.

use kube::core::Rule;

/// True only of a status write, which cannot change the spec. Any other write keeps the stored status.
const STATUS_GREW: &str = "has(self.status) && (!has(oldSelf.status) || size(dyn(self.status)) > size(dyn(oldSelf.status)))";

const DEFAULTED_OR_REQUIRED: [&str; 5] = ["language", "code", "mode", "network", "streamOutput"];
const OPTIONAL: [&str; 15] = [
    "stdin",
    "variables",
    "additionalFiles",
    "entrypointFilename",
    "timeoutSeconds",
    "startTimeoutSeconds",
    "memoryMb",
    "packages",
    "environmentNames",
    "workspace",
    "session",
    "background",
    "caller",
    "user",
    "keepSeconds",
];

pub fn immutable_spec() -> Rule {
    Rule::new(format!(
        "{STATUS_GREW} || (self.spec.cancel || !oldSelf.spec.cancel) && {}",
        same_but_for_cancel()
    ))
    .message("the spec is immutable apart from cancel, which cannot be taken back")
    .field_path(".spec")
}

/// An Execution is created without a status, and its spec cannot change afterwards.
pub fn environment_needs_caller() -> Rule {
    Rule::new("has(self.status) || has(self.spec.caller) || !has(self.spec.environmentNames)")
        .message("environmentNames is set only by the gateway")
        .field_path(".spec.environmentNames")
}

/// CEL cannot compare two objects while leaving a field out, so this names all the others. Comparing the whole
/// specs first would be no safe shortcut: a field that is `null` can make unequal objects equal.
/// The shorter `self.spec.?field` is past the API server's budget for a rule.
fn same_but_for_cancel() -> String {
    let same = |field| format!("self.spec.{field} == oldSelf.spec.{field}");
    let same_or_absent = |field| {
        format!(
            "has(self.spec.{field}) == has(oldSelf.spec.{field}) && (!has(self.spec.{field}) || {})",
            same(field)
        )
    };
    let each = DEFAULTED_OR_REQUIRED.map(same).into_iter();
    Vec::from_iter(each.chain(OPTIONAL.map(same_or_absent))).join(" && ")
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;

    use super::*;
    use crate::Execution;

    #[test]
    fn every_field_but_cancel_is_immutable() {
        let crd = serde_json::to_value(Execution::crd()).unwrap();
        let fields = crd
            .pointer("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties")
            .unwrap();
        let rule = same_but_for_cancel();
        let mutable: Vec<_> = (fields.as_object().unwrap().keys())
            .filter(|field| !rule.contains(&format!("self.spec.{field} == oldSelf.spec.{field}")))
            .collect();
        assert_eq!(mutable, ["cancel"]);
    }
}
