//! The ids of storage sessions.
//!
//! LibreChat takes only ids of 21 characters. With an API key it asks for files without naming their user, so the id
//! has to: its first 16 characters are the 12 bytes of the user's id in LibreChat's database, and the rest is random.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sandglass_core::{Error, ErrorKind, Requester, workspaces::Workspaces};

const ID_CHARS: usize = 21;
const USER_BYTES: usize = 12;
const USER_CHARS: usize = 16;

/// An id that none of the user's conversations has. With only 30 random bits, that has to be checked.
pub async fn unused_id(workspaces: &Workspaces, requester: &Requester) -> Result<String, Error> {
    loop {
        let id = new_id(requester.user().unwrap_or_default(), rand::random());
        match workspaces.check_exists(requester, &id).await {
            Ok(()) => {}
            Err(error) if error.kind == ErrorKind::NotFound => return Ok(id),
            Err(error) => return Err(error),
        }
    }
}

/// The user that an id names. An id that is all random names one who does not exist.
pub fn user_of(id: &str) -> Option<String> {
    let bytes = URL_SAFE_NO_PAD.decode(id.get(..USER_CHARS)?).ok()?;
    Some(hex::encode(bytes))
}

/// For a user whose id is not 24 hexadecimal digits, all of it is random.
fn new_id(user: &str, mut bytes: [u8; 16]) -> String {
    if let Ok(user_bytes) = hex::decode(user)
        && user_bytes.len() == USER_BYTES
        && hex::encode(&user_bytes) == user
    {
        bytes[..USER_BYTES].copy_from_slice(&user_bytes);
    }
    let mut id = URL_SAFE_NO_PAD.encode(bytes);
    id.truncate(ID_CHARS);
    id
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_its_user_only_if_that_fits_exactly() {
        for (user, is_named) in [
            ("66f1a2b3c4d5e6f708192aff", true),
            ("66F1A2B3C4D5E6F708192AFF", false),
            ("acme:66f1a2b3c4d5e6f708192aff", false),
            ("66f1", false),
        ] {
            let id = new_id(user, [7; 16]);
            assert_eq!(id.len(), 21);
            assert_ne!(id, new_id(user, [8; 16]));
            let expected = if is_named { user } else { &"07".repeat(12) };
            assert_eq!(user_of(&id).unwrap(), expected);
        }
        for id in [
            "",
            "short",
            "ééééééééééééééééééééé",
            ".....................",
        ] {
            assert_eq!(user_of(id), None, "{id}");
        }
    }
}
