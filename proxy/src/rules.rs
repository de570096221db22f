//! The egress rules, validated, and what they say of a host, a port and a request. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, ensure};
use http::Method;
use rustls::ClientConfig;

use crate::address::Scope;
use crate::credential::Credential;
use crate::host::{Host, HostPattern};
use crate::inspect::{Rejection, Trust};
use crate::path::{PathPattern, RequestPath};
use crate::refusal::Refusal;
use crate::settings::RuleSettings;

/// CONNECT would lead on to any host, and the other two return the request with its credential.
const FORBIDDEN_METHODS: [&str; 3] = ["CONNECT", "TRACE", "TRACK"];

pub struct Rule {
    pub hosts: Vec<HostPattern>,
    pub ports: Vec<u16>,
    methods: Vec<Method>,
    paths: Vec<PathPattern>,
    pub allow_private: bool,
    pub allow_plain_http: bool,
    /// Verifies the host, where the proxy ends the program's TLS.
    pub tls: Arc<ClientConfig>,
    pub credential: Option<Credential>,
}

impl Rule {
    fn new(settings: &RuleSettings, trust: &Trust, secrets_dir: &Path) -> anyhow::Result<Self> {
        ensure!(!settings.hosts.is_empty(), "it has no hosts");
        ensure!(!settings.ports.is_empty(), "it has no ports");
        let methods: Vec<_> = settings
            .methods
            .iter()
            .map(|it| it.to_uppercase())
            .collect();
        if let Some(method) = methods.iter().find(|it| is_forbidden(it)) {
            anyhow::bail!("the method {method} cannot be allowed");
        }
        let credential = settings.credential.as_ref();
        Ok(Self {
            hosts: parse_all("host", &settings.hosts)?,
            ports: settings.ports.iter().map(|port| port.get()).collect(),
            methods: parse_all("method", &methods)?,
            paths: parse_all("path", &settings.paths)?,
            allow_private: settings.allow_private,
            allow_plain_http: settings.allow_plain_http,
            tls: trust.with_bundle(&settings.ca_bundle).context("caBundle")?,
            credential: (credential.map(|it| Credential::new(it, secrets_dir)))
                .transpose()
                .context("credential")?,
        })
    }

    /// Whether the proxy must read requests to apply this rule.
    pub fn needs_inspection(&self) -> bool {
        self.credential.is_some() || !self.methods.is_empty() || !self.paths.is_empty()
    }

    fn allows_method(&self, method: &Method) -> bool {
        self.methods.is_empty() || self.methods.contains(method)
    }

    /// `path` is absent if it is ambiguous, which matters only to a rule that has paths.
    fn allows_path(&self, path: Option<&RequestPath>) -> bool {
        self.paths.is_empty()
            || path.is_some_and(|path| self.paths.iter().any(|it| it.matches(path)))
    }
}

fn is_forbidden(method: &str) -> bool {
    FORBIDDEN_METHODS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(method))
}

fn parse_all<T>(what: &str, texts: &[String]) -> anyhow::Result<Vec<T>>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let parse = |text: &String| text.parse().with_context(|| format!("{what} {text:?}"));
    texts.iter().map(parse).collect()
}

pub struct RuleSets(BTreeMap<String, Vec<Arc<Rule>>>);

impl RuleSets {
    pub fn new(
        settings: &BTreeMap<String, Vec<RuleSettings>>,
        secrets_dir: &Path,
    ) -> anyhow::Result<Self> {
        let trust = Trust::system();
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for (name, rules) in settings {
            for (index, rule) in rules.iter().enumerate() {
                let rule = Rule::new(rule, &trust, secrets_dir)
                    .with_context(|| format!("egress.ruleSets.{name}[{index}] is not valid"))?;
                sets.entry(name.clone()).or_default().push(Arc::new(rule));
            }
        }
        Ok(Self(sets))
    }

    /// Every rule, with the name of its set.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<Rule>)> {
        (self.0.iter()).flat_map(|(name, rules)| rules.iter().map(|rule| (name.as_str(), rule)))
    }

    /// The ports of `host` that the `granted` sets open.
    pub fn ports(&self, granted: &[String], host: &Host) -> Result<Vec<u16>, Refusal> {
        let rules = self.for_host(granted, host)?;
        let ports: BTreeSet<u16> = rules.iter().flat_map(|rule| &rule.ports).copied().collect();
        Ok(ports.into_iter().collect())
    }

    pub fn route(&self, granted: &[String], host: &Host, port: u16) -> Result<Route, Refusal> {
        let mut rules = self.for_host(granted, host)?;
        rules.retain(|rule| rule.ports.contains(&port));
        if rules.is_empty() {
            return Err(Refusal::Port(port));
        }
        Ok(Route(rules))
    }

    /// A granted name that this replica does not know, as during an upgrade, opens nothing.
    fn for_host(&self, granted: &[String], host: &Host) -> Result<Vec<Arc<Rule>>, Refusal> {
        let rules: Vec<_> = (granted.iter().filter_map(|name| self.0.get(name)))
            .flatten()
            .filter(|rule| rule.hosts.iter().any(|pattern| pattern.matches(host)))
            .cloned()
            .collect();
        if rules.is_empty() {
            return Err(Refusal::Host);
        }
        Ok(rules)
    }
}

/// The granted rules for one host and port, in the order of the grant's sets and then of each set.
#[derive(Clone)]
pub struct Route(Vec<Arc<Rule>>);

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        (self.0.iter().map(Arc::as_ptr)).eq(other.0.iter().map(Arc::as_ptr))
    }
}

impl Route {
    pub fn allows_private(&self) -> bool {
        self.0.iter().any(|rule| rule.allow_private)
    }

    /// The rules that hold for the address that was dialled. One rule's `allowPrivate` must not send another
    /// rule's credential to a private address.
    pub fn within(&self, scope: Scope) -> Self {
        let holds = |rule: &&Arc<Rule>| scope == Scope::Public || rule.allow_private;
        Self(self.0.iter().filter(holds).cloned().collect())
    }

    pub fn needs_inspection(&self) -> bool {
        self.0.iter().any(|rule| rule.needs_inspection())
    }

    /// What verifies the host under the first rule. The others seldom differ.
    pub fn first_tls(&self) -> Option<Arc<ClientConfig>> {
        self.0.first().map(|rule| rule.tls.clone())
    }

    /// The rule under which a request goes out: of those that allow it, the first with a credential, or else the first.
    pub fn rule_for(&self, is_tls: bool, method: &Method, path: &str) -> Result<&Rule, Rejection> {
        let mut rules: Vec<&Rule> = self.0.iter().map(Arc::as_ref).collect();
        rules.retain(|rule| is_tls || rule.allow_plain_http);
        if rules.is_empty() {
            return Err(Rejection::PlainHttp);
        }
        rules.retain(|rule| rule.allows_method(method));
        if rules.is_empty() || is_forbidden(method.as_str()) {
            return Err(Rejection::Method);
        }
        let path = path.parse::<RequestPath>();
        rules.retain(|rule| rule.allows_path(path.as_ref().ok()));
        let with_credential = rules.iter().find(|rule| rule.credential.is_some());
        match (with_credential.or(rules.first()), path) {
            (Some(rule), _) => Ok(rule),
            (None, Ok(_)) => Err(Rejection::Path),
            (None, Err(error)) => Err(Rejection::AmbiguousPath(error)),
        }
    }
}

#[cfg(test)]
#[path = "rules_tests.rs"]
mod tests;
