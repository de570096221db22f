//! Showing a file to a model as an image, or saying why not.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use image::ImageFormat;
use rmcp::model::ContentBlock;
use sandglass_crds::MIB;
use sandglass_store::{File, Snapshot};
use tokio::time::Instant;

use super::{
    Failure, Files,
    image_check::{structure, verify},
    reduce::reduce,
};

/// The largest image that is sent as it is.
pub const MAX_IMAGE_BYTES: u64 = MIB;
/// The largest file of which a smaller copy is made.
const MAX_ORIGINAL_BYTES: u64 = 32 * MIB;
/// How long into a call a reduction may still begin.
const REDUCTION_TIME: Duration = Duration::from_secs(15);

pub struct Shown {
    pub block: ContentBlock,
    pub bytes: u64,
    pub is_reduced: bool,
}

/// Why an image is not shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Hidden {
    #[error("not a whole PNG or JPEG")]
    Damaged,
    #[error(
        "larger than {} MiB, or than 36 megapixels as a PNG or 25 as a JPEG; save a smaller one",
        MAX_ORIGINAL_BYTES / MIB
    )]
    TooLarge,
    #[error("this result has no room for more images; use read_file")]
    NoRoom,
    #[error("the server is busy or its store failed; try read_file again")]
    Unavailable,
}

impl From<Failure> for Hidden {
    fn from(_: Failure) -> Self {
        Self::Unavailable
    }
}

/// What one image may take of a reply.
#[derive(Clone, Copy)]
pub struct Room {
    pub original_bytes: u64,
    pub reduced_bytes: u64,
    pub deadline: Instant,
}

impl Room {
    /// For a reply's only image.
    pub fn whole() -> Self {
        let deadline = Instant::now() + REDUCTION_TIME;
        Self { original_bytes: MAX_IMAGE_BYTES, reduced_bytes: MAX_IMAGE_BYTES, deadline }
    }
}

impl Files {
    /// A sound PNG or JPEG as an image block: the file itself if that fits, or else a smaller copy.
    pub(super) async fn image(&self, snapshot: &Snapshot, file: &File, room: Room) -> Result<Shown, Hidden> {
        let read = async || self.store.read_to_vec(snapshot, file, 0..file.size).await.map_err(Failure::from);
        if file.size > MAX_ORIGINAL_BYTES {
            return Err(Hidden::TooLarge);
        }
        if file.size <= room.original_bytes {
            let bytes = read().await?;
            if let Some(mime_type) = verify(&bytes) {
                return Ok(Shown::new(&bytes, mime_type, false));
            }
            structure(&bytes).ok_or(Hidden::Damaged)?;
        }
        let wait = room.deadline.checked_duration_since(Instant::now()).ok_or(Hidden::Unavailable)?;
        let turn = self.reductions.reserve(1, wait).await?;
        let bytes = read().await?;
        let reduction = turn.run(move || {
            // The JPEG decoder would fill in the rest of a file that was cut short.
            let (format, _) = structure(&bytes).ok_or(Hidden::Damaged)?;
            let reduced = reduce(&bytes, format, room.reduced_bytes)?;
            Ok(Shown::new(&reduced.bytes, reduced.format.to_mime_type(), true))
        });
        reduction.await?
    }
}

impl Shown {
    fn new(bytes: &[u8], mime_type: &str, is_reduced: bool) -> Self {
        Self {
            block: ContentBlock::image(STANDARD.encode(bytes), mime_type),
            bytes: bytes.len() as u64,
            is_reduced,
        }
    }
}

/// Whether a file that starts with these bytes claims to be a PNG or JPEG.
pub fn starts_like_an_image(start: &[u8]) -> bool {
    matches!(image::guess_format(start), Ok(ImageFormat::Png | ImageFormat::Jpeg))
}
