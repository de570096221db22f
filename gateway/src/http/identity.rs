//! The headers in which an application names its user and its conversation.

use http::HeaderMap;
use sandglass_core::{Error, Requester, settings::GatewaySettings};

pub const USER_HEADER: &str = "Sandglass-User";
pub const CONVERSATION_HEADER: &str = "Sandglass-Conversation";

pub fn with_ids(
    mut requester: Requester,
    headers: &HeaderMap,
    settings: &GatewaySettings,
) -> Result<Requester, Error> {
    if let Some((header, user)) = id(headers, USER_HEADER, &settings.user_headers)? {
        requester = requester.for_user(user, &format!("The header `{header}`"))?;
    }
    if let Some((header, id)) = id(headers, CONVERSATION_HEADER, &settings.conversation_headers)? {
        requester = requester.in_conversation(id, &format!("The header `{header}`"))?;
    }
    Ok(requester)
}

/// The header that has the id, and the id. With two different ids, a guess could mix two people's files.
fn id<'a>(
    headers: &'a HeaderMap,
    usual: &'a str,
    others: &'a [String],
) -> Result<Option<(&'a str, &'a str)>, Error> {
    let names = std::iter::once(usual).chain(others.iter().map(String::as_str));
    let mut sent = names.flat_map(|name| {
        headers
            .get_all(name)
            .into_iter()
            .map(move |value| (name, value))
    });
    let Some((name, value)) = sent.next() else {
        return Ok(None);
    };
    if let Some((other, _)) = sent.find(|(_, other)| *other != value) {
        return Err(Error::invalid(format!(
            "The headers `{name}` and `{other}` give different ids. Send only one."
        )));
    }
    let text = str::from_utf8(value.as_bytes())
        .map_err(|_| Error::invalid(format!("The header `{name}` must be in UTF-8.")))?;
    Ok(Some((name, text)))
}

#[cfg(test)]
mod tests {
    use http::{HeaderName, HeaderValue};
    use sandglass_core::{BaseUrl, Caller};

    use super::*;

    fn user(sent: &[(&'static str, &[u8])]) -> Result<Option<String>, String> {
        let header = |(name, value): &(&'static str, &[u8])| {
            (
                HeaderName::from_static(name),
                HeaderValue::from_bytes(value).unwrap(),
            )
        };
        let settings = GatewaySettings {
            user_headers: vec!["X-User".into()],
            ..Default::default()
        };
        let caller = Caller {
            name: "app".into(),
            namespace: "n".into(),
        };
        let requester = Requester::new(caller, BaseUrl(String::new()));
        let requester = with_ids(requester, &sent.iter().map(header).collect(), &settings);
        requester
            .map(|it| it.user().map(str::to_owned))
            .map_err(|error| error.message)
    }

    #[test]
    fn an_id_is_taken_as_it_is_or_refused_with_the_cause() {
        let odd = "../Zoë %41 \"x\"";
        assert_eq!(user(&[]), Ok(None));
        assert_eq!(user(&[("x-user", odd.as_bytes())]), Ok(Some(odd.into())));
        assert_eq!(
            user(&[("x-user", b"a"), ("sandglass-user", b"a")]),
            Ok(Some("a".into()))
        );
        for (sent, cause) in [
            (
                &[("sandglass-user", &b""[..])][..],
                "1 to 256 bytes, and has 0",
            ),
            (&[("sandglass-user", &[b'a'; 257])], "and has 257"),
            (&[("sandglass-user", b"Zo\xeb")], "UTF-8"),
            (
                &[("sandglass-user", b"a"), ("sandglass-user", b"b")],
                "different ids",
            ),
            (
                &[("sandglass-user", b"a"), ("x-user", b"b")],
                "different ids",
            ),
        ] {
            assert!(user(sent).unwrap_err().contains(cause), "{cause}");
        }
    }
}
