//! The first line of a connection in each direction.

use std::io;

use sandglass_protocol::tunnel::{Answer, MAX_LINE_BYTES, Open};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Reads one line of at most [`MAX_LINE_BYTES`], and leaves what follows it in `stream`.
pub async fn read_open(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Open> {
    let mut line = Vec::new();
    stream
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut line)
        .await?;
    if !line.ends_with(b"\n") {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line)?)
}

/// The line fits a new socket's buffer, so this does not wait for the peer.
pub(crate) async fn write_answer(
    stream: &mut (impl AsyncWrite + Unpin),
    answer: &Answer,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(answer)?;
    line.push(b'\n');
    stream.write_all(&line).await
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use proptest::prelude::*;
    use sandglass_protocol::tunnel::Purpose;

    use super::*;

    #[test]
    fn reading_stops_at_the_longest_line() {
        let input = vec![b' '; MAX_LINE_BYTES + 7];
        let mut rest = &input[..];
        assert!(block_on(read_open(&mut rest)).is_err());
        assert_eq!(rest.len(), 7);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_is_read_whole_or_not_at_all(
            grant in "(?s).*",
            host in "(?s).*",
            port: u16,
            payload: Vec<u8>,
            cut: prop::sample::Index,
        ) {
            let open = Open { grant, purpose: Purpose::Connect { host, port } };
            let line = [serde_json::to_vec(&open).unwrap(), vec![b'\n']].concat();
            prop_assert!(block_on(read_open(&mut &line[..cut.index(line.len())])).is_err());

            let input = [line, payload.clone()].concat();
            let mut rest = &input[..];
            prop_assert_eq!(block_on(read_open(&mut rest)).unwrap(), open);
            prop_assert_eq!(rest, payload);
        }

        #[test]
        fn noise_is_not_a_first_line(noise: Vec<u8>) {
            prop_assert!(block_on(read_open(&mut &noise[..])).is_err());
        }
    }
}
