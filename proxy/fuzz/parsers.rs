//! Whatever a sandbox writes, no parser panics, and what one accepts can be read in only one way.
#![no_main]

use std::net::IpAddr;

use sandglass_proxy::handshake::read_open;
use sandglass_proxy::host::{Host, HostPattern};
use sandglass_proxy::path::{PathPattern, RequestPath};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = futures::executor::block_on(read_open(&mut &*input));
    let text = String::from_utf8_lossy(input);
    let (pattern, subject) = text.split_once('\n').unwrap_or(("", &text));
    check_host(pattern, subject);
    check_path(pattern, subject);
});

fn check_host(pattern: &str, text: &str) {
    let pattern = pattern.parse::<HostPattern>();
    let Ok(host) = text.parse::<Host>() else {
        return;
    };
    assert_eq!(host.as_str().parse().as_ref(), Ok(&host));
    assert!(host.as_str().parse::<IpAddr>().is_err());
    if let Ok(pattern) = pattern
        && pattern.matches(&host)
    {
        let suffix = pattern.to_string();
        assert!(host.as_str().ends_with(suffix.trim_start_matches('*')));
    }
}

fn check_path(pattern: &str, text: &str) {
    let pattern = pattern.parse::<PathPattern>();
    let Ok(path) = text.parse::<RequestPath>() else {
        return;
    };
    assert_eq!(
        path.as_str().matches('/').count(),
        text.matches('/').count()
    );
    assert!(path.as_str().split('/').all(|segment| segment != ".."));
    let _ = pattern.map(|pattern| pattern.matches(&path));
}
