//! How bytes are moved. The sizes here decide how much memory a connection takes.

use std::io;

use hyper::{client, server};
use tokio::io::{AsyncRead, AsyncWrite};

/// The size of each buffer between a sandbox and a host. It is also the largest head of a request or a response.
const BUFFER_BYTES: usize = 32 * 1024;
/// What TLS may hold back for a slow reader: one full record.
pub const TLS_BUFFER_BYTES: usize = 16 * 1024;
/// Hosts send more headers than programs do, with their cookies and policies.
const MAX_RESPONSE_HEADERS: usize = 200;

/// Copies both ways until both have ended. When one side closes its half, the other may still answer.
pub async fn splice(
    mut sandbox: impl AsyncRead + AsyncWrite + Unpin,
    mut host: impl AsyncRead + AsyncWrite + Unpin,
) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(&mut sandbox, &mut host, BUFFER_BYTES, BUFFER_BYTES)
        .await?;
    Ok(())
}

/// HTTP/1.1 towards a sandbox. The run's idle limit takes the place of hyper's own timer.
pub fn http_server() -> server::conn::http1::Builder {
    let mut builder = server::conn::http1::Builder::new();
    builder
        .half_close(true)
        .header_read_timeout(None)
        .max_buf_size(BUFFER_BYTES)
        .preserve_header_case(true);
    builder
}

/// HTTP/1.1 towards a host.
pub fn http_client() -> client::conn::http1::Builder {
    let mut builder = client::conn::http1::Builder::new();
    builder
        .max_buf_size(BUFFER_BYTES)
        .max_headers(MAX_RESPONSE_HEADERS)
        .preserve_header_case(true);
    builder
}
