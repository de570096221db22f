//! Reads a multipart form as it arrives.
//!
//! The parser would buffer all that it can get. So it is handed a chunk of the body only when it cannot go on without.

use std::{convert::Infallible, pin::pin};

use bytes::Bytes;
use futures::{channel::mpsc, poll};
use multer::{Field, Multipart};
use sandglass_core::{Error, ErrorKind};

use crate::http::upload::Incoming;

/// How much the parser may take without giving anything back, as it does while it looks for the end of a header.
const MAX_UNPARSED_BYTES: usize = 64 << 10;

pub struct Form<'a> {
    parser: Multipart<'static>,
    feed: Feed<'a>,
}

/// One part of a form.
pub struct Part<'form, 'a> {
    field: Field<'static>,
    feed: &'form mut Feed<'a>,
}

struct Feed<'a> {
    body: &'a mut Incoming,
    chunks: mpsc::UnboundedSender<Result<Bytes, Infallible>>,
}

impl<'a> Form<'a> {
    pub fn new(content_type: &str, body: &'a mut Incoming) -> Result<Self, Error> {
        let boundary = multer::parse_boundary(content_type).map_err(|_| {
            Error::invalid("The body must be `multipart/form-data`, with a boundary.")
        })?;
        let (chunks, received) = mpsc::unbounded();
        Ok(Self {
            parser: Multipart::new(received, boundary),
            feed: Feed { body, chunks },
        })
    }

    /// The part before it must have been read to its end.
    pub async fn next_part(&mut self) -> Result<Option<Part<'_, 'a>>, Error> {
        let field = self.feed.until_done(self.parser.next_field()).await?;
        Ok(field.map(|field| Part {
            field,
            feed: &mut self.feed,
        }))
    }
}

impl Part<'_, '_> {
    /// Absent for a part that is not a file.
    pub fn file_name(&self) -> Option<&str> {
        self.field.file_name()
    }

    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.feed.until_done(self.field.chunk()).await
    }

    pub async fn skip(mut self) -> Result<(), Error> {
        while self.next_chunk().await?.is_some() {}
        Ok(())
    }
}

impl Feed<'_> {
    async fn until_done<T>(
        &mut self,
        parsing: impl Future<Output = multer::Result<T>>,
    ) -> Result<T, Error> {
        let (mut parsing, mut unparsed) = (pin!(parsing), 0);
        loop {
            if let std::task::Poll::Ready(parsed) = poll!(&mut parsing) {
                return parsed
                    .map_err(|cause| Error::invalid(format!("The form cannot be read: {cause}.")));
            }
            if self.chunks.is_closed() {
                return Err(Error::invalid("The form cannot be read: it ends early."));
            }
            if unparsed > MAX_UNPARSED_BYTES {
                let message = format!(
                    "The headers of a form's part may have at most {MAX_UNPARSED_BYTES} bytes."
                );
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            match self.body.next().await? {
                Some(chunk) => {
                    unparsed += chunk.len();
                    // This fails only once the parser has been dropped.
                    let _ = self.chunks.unbounded_send(Ok(chunk));
                }
                None => self.chunks.close_channel(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use futures::stream;

    use super::*;

    const FORM: &str = "--b\r\nContent-Disposition: form-data; name=\"kind\"\r\n\r\nuser\r\n\
        --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"d/ż.txt\"\r\n\r\none\r\n--\r\ntwo\r\n\
        --b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"empty\"\r\n\r\n\r\n--b--\r\n";

    /// Each part as `NAME=CONTENT`, from a body that arrives in chunks of `size`.
    async fn read(form: &str, size: usize) -> Result<Vec<String>, Error> {
        let chunks = form.as_bytes().chunks(size).map(Bytes::copy_from_slice);
        let chunks: Vec<_> = chunks.map(Ok::<_, Infallible>).collect();
        let mut body = Incoming::new(Body::from_stream(stream::iter(chunks)), 1);
        let mut form = Form::new("multipart/form-data; boundary=b", &mut body)?;
        let mut parts = Vec::new();
        while let Some(mut part) = form.next_part().await? {
            let mut text = format!("{}=", part.file_name().unwrap_or_default());
            while let Some(chunk) = part.next_chunk().await? {
                text += &String::from_utf8_lossy(&chunk);
            }
            parts.push(text);
        }
        Ok(parts)
    }

    #[tokio::test]
    async fn a_form_reads_the_same_wherever_its_chunks_end() {
        for size in 1..=FORM.len() {
            let parts = read(FORM, size).await.unwrap();
            assert_eq!(parts, ["=user", "d/ż.txt=one\r\n--\r\ntwo", "empty="]);
        }
    }

    #[tokio::test]
    async fn a_form_that_is_cut_short_is_refused() {
        for end in (0..FORM.len() - 3).filter(|end| FORM.is_char_boundary(*end)) {
            let error = read(&FORM[..end], 7).await.unwrap_err();
            assert_eq!(error.kind, ErrorKind::Invalid, "{end}");
        }
    }

    #[tokio::test]
    async fn headers_and_the_whole_have_limits() {
        let endless = "x".repeat(2 << 20);
        for (start, cause) in [
            ("--b\r\nA: ", "65536 bytes"),
            ("--b\r\nA: b\r\n\r\n", "1 MiB"),
        ] {
            let error = read(&format!("{start}{endless}"), 8192).await.unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
