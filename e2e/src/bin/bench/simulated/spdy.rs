//! As much of SPDY/3.1 as the API server needs for an exec with standard input and output.
//!
//! It opens three streams in a fixed order, so their compressed headers need not be read.

use anyhow::{Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

const UPGRADE: &[u8] =
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\
                         X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n";
const ERRORS: u32 = 1;
const STDIN: u32 = 3;
const STDOUT: u32 = 5;

/// A frame starts with a stream's id, or with one of these: the control bit, version 3, and a type.
const SYN_STREAM: u32 = 0x8003_0001;
const SYN_REPLY: u32 = 0x8003_0002;
const PING: u32 = 0x8003_0006;

/// The headers of a connection are one zlib stream, which starts with this.
const ZLIB_START: &[u8] = &[0x78, 0x01];
/// A stored block that says "no headers", and an empty one, which flushes it.
const NO_HEADERS: &[u8] = &[0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff];

pub struct Exec(BufReader<TlsStream<TcpStream>>);

impl Exec {
    /// Returns once all streams are open.
    pub async fn accept(connection: TlsStream<TcpStream>) -> Result<Self> {
        let (mut exec, mut line) = (Self(BufReader::new(connection)), String::new());
        while line != "\r\n" {
            line.clear();
            ensure!(
                exec.0.read_line(&mut line).await? > 0,
                "the request is cut short"
            );
        }
        exec.send(UPGRADE).await?;
        for stream in [ERRORS, STDIN, STDOUT] {
            while exec.next_frame().await?.0 != SYN_STREAM {}
            let start = if stream == ERRORS { ZLIB_START } else { &[] };
            exec.send_frame(
                SYN_REPLY,
                &[&stream.to_be_bytes(), start, NO_HEADERS].concat(),
            )
            .await?;
        }
        Ok(exec)
    }

    /// Waits until there is something to read. Unlike [`Self::read`], it is safe to cancel.
    pub async fn readable(&mut self) -> Result<()> {
        Ok(self.0.fill_buf().await.map(drop)?)
    }

    /// Reads one frame, and gives what it adds to standard input, which may be nothing.
    pub async fn read(&mut self) -> Result<Vec<u8>> {
        let (start, body) = self.next_frame().await?;
        Ok(if start == STDIN { body } else { Vec::new() })
    }

    pub async fn write(&mut self, stdout: &[u8]) -> Result<()> {
        self.send_frame(STDOUT, stdout).await
    }

    async fn next_frame(&mut self) -> Result<(u32, Vec<u8>)> {
        let (start, flags_and_length) = (self.0.read_u32().await?, self.0.read_u32().await?);
        let mut body = vec![0; flags_and_length as usize & 0xff_ffff];
        self.0.read_exact(&mut body).await?;
        if start == PING {
            self.send_frame(PING, &body).await?;
        }
        Ok((start, body))
    }

    async fn send_frame(&mut self, start: u32, body: &[u8]) -> Result<()> {
        self.send(
            &[
                &start.to_be_bytes(),
                &u32::try_from(body.len())?.to_be_bytes(),
                body,
            ]
            .concat(),
        )
        .await
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.write_all(bytes).await?;
        Ok(self.0.flush().await?)
    }
}
