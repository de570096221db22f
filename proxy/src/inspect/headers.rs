//! What the proxy checks and changes in the head of a request or a response.

use http::header::{
    CONNECTION, CONTENT_LENGTH, EXPECT, HOST, HeaderMap, HeaderName, HeaderValue,
    TRANSFER_ENCODING, UPGRADE,
};
use http::request::Parts;
use http::{Response, StatusCode, Uri, Version};
use hyper::ext::ReasonPhrase;

use super::Rejection;
use crate::host::Host;

/// Headers that are about one connection, and so end at the proxy.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Headers that make some servers use another host, method or path than the one that the rules allowed.
const OVERRIDES: [&str; 8] = [
    "forwarded",
    "x-forwarded-host",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// Whether the header frames or routes a request, and so cannot carry a credential.
pub fn is_reserved(name: &HeaderName) -> bool {
    name == HOST || name == CONTENT_LENGTH || HOP_BY_HOP.contains(&name.as_str())
}

/// Requires that a request names only the host that was dialled. One server often answers for many owners' hosts.
pub fn check_host(request: &Parts, host: &Host, port: u16) -> Result<(), Rejection> {
    let port = format!(":{port}");
    let is_ours = |authority: &str| {
        let name = authority.strip_suffix(&port).unwrap_or(authority);
        name.parse().as_ref() == Ok(host)
    };
    let mut values = request.headers.get_all(HOST).iter();
    let is_header_ours = match (values.next(), values.next()) {
        (Some(only), None) => only.to_str().is_ok_and(is_ours),
        _ => false,
    };
    let is_url_ours = request
        .uri
        .authority()
        .is_none_or(|it| is_ours(it.as_str()));
    if is_header_ours && is_url_ours {
        Ok(())
    } else {
        Err(Rejection::HostHeader)
    }
}

/// WebSocket is the only upgrade that is passed on. After one to HTTP/2, requests would go by unchecked.
pub fn is_websocket(headers: &HeaderMap) -> bool {
    headers
        .get(UPGRADE)
        .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn rewrite_request(request: &mut Parts) {
    request.version = Version::HTTP_11;
    let origin_form = request.uri.path_and_query().cloned();
    request.uri = origin_form.map(Uri::from).unwrap_or_default();

    let headers = &mut request.headers;
    let is_chunked = headers.contains_key(TRANSFER_ENCODING);
    remove_hop_by_hop(headers, is_websocket(headers));
    if is_chunked {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    // hyper has the proxy answer `Expect` itself.
    headers.remove(EXPECT);
    // Servers in the tradition of CGI read an underscore in a name as a hyphen.
    let is_override = |name: &&HeaderName| OVERRIDES.contains(&&*name.as_str().replace('_', "-"));
    let overrides: Vec<_> = headers.keys().filter(is_override).cloned().collect();
    for name in overrides {
        headers.remove(name);
    }
}

pub fn rewrite_response<B>(response: &mut Response<B>) {
    *response.version_mut() = Version::HTTP_11;
    // The reason phrase is free text, in which a host could echo the credential.
    response.extensions_mut().remove::<ReasonPhrase>();
    let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    remove_hop_by_hop(response.headers_mut(), is_upgrade);
}

fn remove_hop_by_hop(headers: &mut HeaderMap, keep_websocket: bool) {
    let keep_websocket = keep_websocket && is_websocket(headers);
    // A message with both lengths could be read as two.
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let listed: Vec<HeaderName> = (headers.get_all(CONNECTION).iter())
        .filter_map(|value| value.to_str().ok())
        .flat_map(|names| names.split(','))
        .filter_map(|name| name.trim().parse().ok())
        .filter(|name| !is_reserved(name))
        .collect();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    if keep_websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(uri: &str, headers: &[(&str, &str)]) -> Parts {
        let mut builder = http::Request::builder().uri(uri);
        for (name, value) in headers {
            builder = builder.header(*name, *value);
        }
        builder.body(()).unwrap().into_parts().0
    }

    #[test]
    fn a_request_names_only_the_dialled_host() {
        for (uri, hosts, expected) in [
            ("/", &["a.test"][..], true),
            ("https://a.test/", &["A.test.:443"], true),
            ("/", &[], false),
            ("/", &["b.test"], false),
            ("/", &["a.test:444"], false),
            ("/", &["a.test", "b.test"], false),
            ("/", &["b.test@a.test"], false),
            ("https://b.test/", &["a.test"], false),
        ] {
            let headers: Vec<_> = hosts.iter().map(|host| ("host", *host)).collect();
            let result = check_host(&request(uri, &headers), &"a.test".parse().unwrap(), 443);
            assert_eq!(result.is_ok(), expected, "{uri} {hosts:?}");
        }
    }

    #[test]
    fn hop_by_hop_and_override_headers_are_not_passed_on() {
        let kept = [
            ("host", "a.test"),
            ("accept", "*/*"),
            ("transfer-encoding", "chunked"),
        ];
        let dropped = [
            ("connection", "Upgrade, Host, HTTP2-Settings"),
            ("upgrade", "h2c"),
            ("http2-settings", "AA"),
            ("content-length", "3"),
            ("proxy-authorization", "Basic AA"),
            ("x-http-method-override", "DELETE"),
            ("x_original_url", "/admin"),
        ];
        let mut head = request("https://a.test/b?c", &[&kept[..], &dropped].concat());
        rewrite_request(&mut head);
        assert_eq!(head.uri, "/b?c");
        assert_eq!(head.headers, request("/", &kept).headers);
    }
}
