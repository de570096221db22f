use super::*;

const RULES: &str = "
api:
  - {hosts: [api.example.com], ports: [443], methods: [get]}
  - {hosts: [api.example.com], ports: [443], methods: [GET, POST], paths: [/v1/*], credential: {secret: a, key: a}}
  - {hosts: [api.example.com], ports: [443], paths: [/v1/*], credential: {secret: b, key: b}}
  - {hosts: [api.example.com], ports: [443], paths: [/open], allowPlainHttp: true, allowPrivate: true}
db:
  - {hosts: ['*.example.com'], ports: [5432, 443]}
";

fn load(yaml: &str) -> anyhow::Result<RuleSets> {
    RuleSets::new(&serde_yaml::from_str(yaml)?, Path::new("secrets"))
}

/// The index of the rule that a request goes out under, or the reason why none does.
fn decide(route: &Route, is_tls: bool, request: &str) -> Result<usize, &'static str> {
    let (method, path) = request.split_once(' ').unwrap();
    let rule = route.rule_for(is_tls, &method.parse().unwrap(), path);
    let rule = rule.map_err(|rejection| rejection.reason())?;
    Ok((route.0.iter().position(|it| std::ptr::eq(&**it, rule))).unwrap())
}

fn api_route() -> Route {
    let host = "api.example.com".parse().unwrap();
    load(RULES)
        .unwrap()
        .route(&["api".into()], &host, 443)
        .unwrap()
}

#[test]
fn only_granted_sets_open_ports() {
    let (rules, host) = (load(RULES).unwrap(), "api.example.com".parse().unwrap());
    for (granted, expected) in [
        (vec![], Err(Refusal::Host)),
        (vec!["unknown".into()], Err(Refusal::Host)),
        (vec!["api".into()], Ok(vec![443])),
        (vec!["db".into(), "api".into()], Ok(vec![443, 5432])),
    ] {
        assert_eq!(rules.ports(&granted, &host), expected);
    }
}

#[test]
fn a_request_goes_out_under_the_first_matching_rule_with_a_credential() {
    let route = api_route();
    for (is_tls, request, expected) in [
        (true, "GET /other", Ok(0)),
        (true, "GET /v1/a", Ok(1)),
        (true, "DELETE /v1/a", Ok(2)),
        (true, "GET /v1/../admin", Ok(0)),
        (true, "POST /v1/../admin", Err("ambiguous_path")),
        (true, "POST /other", Err("path")),
        (true, "trace /v1/a", Err("method")),
        (false, "GET /open", Ok(3)),
        (false, "GET /v1/a", Err("path")),
    ] {
        assert_eq!(decide(&route, is_tls, request), expected, "{request}");
    }
}

#[test]
fn allow_private_does_not_carry_over_to_another_rule() {
    let route = api_route().within(Scope::Private);
    assert_eq!(decide(&route, true, "GET /open"), Ok(0));
    assert_eq!(decide(&route, true, "GET /v1/a"), Err("path"));
}

#[test]
fn a_bad_rule_is_named_with_its_cause() {
    let valid = "hosts: [example.com], ports: [443]";
    for (rule, cause) in [
        ("hosts: ['*.com'], ports: [443]", "public suffix"),
        ("hosts: [192.0.2.1], ports: [443]", "not by IP address"),
        ("hosts: [example.com]", "no ports"),
        (&format!("{valid}, methods: [Trace]"), "TRACE cannot"),
        (&format!("{valid}, paths: [v1]"), "start with a slash"),
        (&format!("{valid}, caBundle: text"), "no certificate"),
        (
            &format!("{valid}, credential: {{secret: .., key: a}}"),
            "not the name",
        ),
        (
            &format!("{valid}, credential: {{secret: a, key: a, header: Host}}"),
            "cannot carry",
        ),
    ] {
        let error = format!("{:#}", load(&format!("a: [{{{rule}}}]")).err().unwrap());
        assert!(error.starts_with("egress.ruleSets.a[0]"), "{error}");
        assert!(error.contains(cause), "{error}");
    }
}
