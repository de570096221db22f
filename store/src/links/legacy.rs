//! Opens the tokens that version 0.1 gave out, which never expire. No new one is made.
//!
//! Such a token is a truncated HMAC of its payload, and then the payload masked by an HMAC of that tag.

use ring::{digest::SHA256_OUTPUT_LEN, hmac};

use crate::WorkspaceId;

const TAG_BYTES: usize = 12;

pub fn unseal(key: &hmac::Key, purpose: &str, sealed: &[u8]) -> Option<(WorkspaceId, Vec<u8>)> {
    let (tag, masked) = sealed.split_at_checked(TAG_BYTES)?;
    let mut payload = masked.to_vec();
    for (index, block) in (0_u64..).zip(payload.chunks_mut(SHA256_OUTPUT_LEN)) {
        let mask = hmac::sign(key, &[b"mask\0", tag, &index.to_be_bytes()].concat());
        for (byte, mask) in block.iter_mut().zip(mask.as_ref()) {
            *byte ^= mask;
        }
    }
    let expected = hmac::sign(
        key,
        &[b"tag\0", purpose.as_bytes(), b"\0", &payload].concat(),
    );
    // ring compares only whole MACs in constant time, so the two short tags are compared by their MACs.
    let mac_of_expected = hmac::sign(key, &expected.as_ref()[..TAG_BYTES]);
    hmac::verify(key, tag, mac_of_expected.as_ref()).ok()?;

    let (id, extra) = WorkspaceId::from_bytes(&payload, false)?;
    Some((id, extra.to_vec()))
}
