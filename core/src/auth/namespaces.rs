//! Which namespace a caller's Executions go to.

use std::collections::BTreeMap;

use crate::caller::Caller;

#[derive(Clone)]
pub struct Namespaces {
    pub release: String,
    pub by_caller: BTreeMap<String, String>,
}

impl Namespaces {
    pub fn caller(&self, name: String, own: Option<&str>) -> Caller {
        let namespace = self
            .by_caller
            .get(&name)
            .map(String::as_str)
            .or(own)
            .unwrap_or(&self.release);
        Caller {
            namespace: namespace.to_owned(),
            name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_outranks_a_callers_own_namespace_which_outranks_the_releases() {
        let namespaces = Namespaces {
            release: "release".into(),
            by_caller: [("ci".into(), "mapped".into())].into(),
        };
        assert_eq!(
            namespaces.caller("ci".into(), Some("own")).namespace,
            "mapped"
        );
        assert_eq!(
            namespaces.caller("other".into(), Some("own")).namespace,
            "own"
        );
        assert_eq!(namespaces.caller("other".into(), None).namespace, "release");
    }
}
