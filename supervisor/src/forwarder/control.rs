//! What the server and the forwarder say to each other, as one datagram of JSON each.

use std::io;
use std::os::unix::net::UnixDatagram;

use sandglass_protocol::Access;
use sandglass_protocol::tunnel::MAX_LINE_BYTES;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// From the server.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first: listen in this process's network.
    Listen {
        init: i32,
    },
    Access(Option<Access>),
}

/// From the forwarder.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    Listening,
    /// A sentence for the caller, or why it cannot listen.
    Note(String),
}

pub fn send(socket: &UnixDatagram, message: &impl Serialize) -> io::Result<()> {
    socket.send(&serde_json::to_vec(message)?).map(drop)
}

pub fn receive<M: DeserializeOwned>(socket: &UnixDatagram) -> io::Result<M> {
    // The largest message is a grant, which has to fit in the first line to the proxy too.
    let mut buffer = [0; MAX_LINE_BYTES];
    let length = socket.recv(&mut buffer)?;
    Ok(serde_json::from_slice(&buffer[..length])?)
}
