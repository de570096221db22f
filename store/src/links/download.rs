//! The tokens in `/files/{token}/{name}`.

use jiff::Timestamp;

use super::{Area, LinkKey};
use crate::WorkspaceId;

/// What a download token permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DownloadGrant {
    pub id: WorkspaceId,
    pub area: Area,
    /// The token is void in any other [`crate::Snapshot::epoch`].
    pub epoch: u64,
    /// Present for a token that opens one file. Without it, the token opens the whole area and never expires.
    pub expires: Option<Timestamp>,
}

impl LinkKey {
    /// `name` counts only for a grant that expires.
    pub fn token(&self, grant: DownloadGrant, name: &str) -> String {
        let mut extra = Vec::new();
        if let Some(expires) = grant.expires {
            extra.extend(
                u32::try_from(expires.as_second())
                    .unwrap_or(u32::MAX)
                    .to_be_bytes(),
            );
        }
        // A model copies links, so each byte that can be left out is.
        extra.extend(
            grant
                .epoch
                .to_be_bytes()
                .into_iter()
                .skip_while(|byte| *byte == 0),
        );
        let purpose = purpose(grant.area, grant.expires.map(|_| name));
        self.seal(&purpose, grant.id, &extra)
    }

    /// What a token permits to a request for `name`, if this key made it.
    pub fn resolve(&self, token: &str, name: &str) -> Option<DownloadGrant> {
        let mut kinds = [None, Some(name)]
            .into_iter()
            .flat_map(|name| [(Area::Files, name), (Area::Outputs, name)]);
        kinds.find_map(|(area, name)| {
            let (id, extra) = self.unseal(&purpose(area, name), token)?;
            let (expires, epoch) = match name {
                Some(_) => {
                    let (seconds, epoch) = extra.split_first_chunk()?;
                    (
                        Some(Timestamp::from_second(u32::from_be_bytes(*seconds).into()).ok()?),
                        epoch,
                    )
                }
                None => (None, &extra[..]),
            };
            let epoch = epoch
                .iter()
                .fold(0, |high, byte| high << 8 | u64::from(*byte));
            Some(DownloadGrant {
                id,
                area,
                epoch,
                expires,
            })
        })
    }
}

fn purpose(area: Area, name: Option<&str>) -> String {
    let area = match area {
        Area::Files => "files",
        Area::Outputs => "outputs",
    };
    name.map_or_else(|| area.to_owned(), |name| format!("{area}/{name}"))
}
