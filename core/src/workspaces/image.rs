//! Showing a file to a model as an image, or saying why not.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use image::ImageFormat;
use sandglass_store::{File, Snapshot};
use tokio::time::{Instant, timeout_at};

use super::{
    image_check::{structure, verify},
    reduce::{MAX_ORIGINAL_BYTES, NotShown, reduce},
    service::Workspaces,
};
use crate::error::Error;

/// The most that a reply's images may have together. As base64, that is still under 1 MiB.
pub const MAX_IMAGE_BYTES: u64 = 700_000;
/// How long into a call a reduction may still begin.
const REDUCTION_TIME: Duration = Duration::from_secs(15);

/// A PNG or JPEG that is small enough to show to a model.
pub struct Image {
    pub base64: String,
    pub mime_type: &'static str,
    /// Whether it is a smaller copy of the file.
    pub is_reduced: bool,
    pub(super) bytes: u64,
}

impl From<Error> for NotShown {
    fn from(_: Error) -> Self {
        Self::Unavailable
    }
}

/// What one image may take of a reply.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    pub deadline: Instant,
}

impl Room {
    /// For a reply's only image.
    pub fn whole() -> Self {
        let deadline = Instant::now() + REDUCTION_TIME;
        Self {
            bytes: MAX_IMAGE_BYTES,
            deadline,
        }
    }
}

impl Workspaces {
    /// A sound PNG or JPEG: the file itself if that fits, or else a smaller copy.
    pub(super) async fn image(
        &self,
        snapshot: &Snapshot,
        file: &File,
        room: Room,
    ) -> Result<Image, NotShown> {
        let read = async || {
            self.store
                .read_to_vec(snapshot, file, 0..file.size)
                .await
                .map_err(Error::from)
        };
        if !self.shows_images {
            return Err(NotShown::LinksOnly);
        }
        if file.size > MAX_ORIGINAL_BYTES {
            return Err(NotShown::TooLarge);
        }
        if file.size <= room.bytes {
            let bytes = read().await?;
            if let Some(mime_type) = verify(&bytes) {
                return Ok(Image::new(&bytes, mime_type, false));
            }
            structure(&bytes).ok_or(NotShown::Damaged)?;
        }
        let tenant = snapshot.id().owner().tenant();
        let _place = timeout_at(room.deadline, self.reduction_queue.acquire(&tenant, 1))
            .await
            .map_err(|_| NotShown::Unavailable)?;
        let wait = room
            .deadline
            .checked_duration_since(Instant::now())
            .ok_or(NotShown::Unavailable)?;
        let turn = self.reductions.reserve(1, wait).await?;
        let bytes = read().await?;
        let reduction = turn.run(move || {
            // The JPEG decoder would fill in the rest of a file that was cut short.
            let (format, _) = structure(&bytes).ok_or(NotShown::Damaged)?;
            let reduced = reduce(&bytes, format, room.bytes)?;
            Ok(Image::new(
                &reduced.bytes,
                reduced.format.to_mime_type(),
                true,
            ))
        });
        reduction.await?
    }
}

impl Image {
    fn new(bytes: &[u8], mime_type: &'static str, is_reduced: bool) -> Self {
        Self {
            base64: STANDARD.encode(bytes),
            mime_type,
            is_reduced,
            bytes: bytes.len() as u64,
        }
    }
}

/// Whether a file that starts with these bytes claims to be a PNG or JPEG.
pub fn starts_like_an_image(start: &[u8]) -> bool {
    matches!(
        image::guess_format(start),
        Ok(ImageFormat::Png | ImageFormat::Jpeg)
    )
}
