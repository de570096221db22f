//! The host's side of an inspected connection. It is kept between requests, and never shared between sandboxes.

use std::io;
use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio_util::either::Either;
use tokio_util::task::AbortOnDropHandle;

use super::{Rejection, verify_host};
use crate::network::{self, Network};
use crate::transport;
use crate::tunnel::Destination;

pub struct Upstream<'a> {
    network: &'a dyn Network,
    destination: &'a Destination,
    /// The socket that was dialled before the sandbox got its answer, until the first request takes it.
    dialled: Option<TcpStream>,
    link: Option<Link>,
}

/// One HTTP connection to the host.
pub struct Link {
    sender: SendRequest<Incoming>,
    /// What verified the host. Absent for plain HTTP.
    tls: Option<Arc<ClientConfig>>,
    is_reused: bool,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl<'a> Upstream<'a> {
    pub fn new(network: &'a dyn Network, destination: &'a Destination, dialled: TcpStream) -> Self {
        Self {
            network,
            destination,
            dialled: Some(dialled),
            link: None,
        }
    }

    /// A connection that is ready for a request. The last one is reused only if `tls` is what verified it, so that
    /// one rule's `caBundle` never vouches for another rule's credential.
    pub async fn link(&mut self, tls: Option<&Arc<ClientConfig>>) -> Result<&mut Link, Rejection> {
        if let Some(mut link) = self.link.take()
            && link.tls.as_ref().map(Arc::as_ptr) == tls.map(Arc::as_ptr)
            && link.sender.ready().await.is_ok()
        {
            link.is_reused = true;
            return Ok(self.link.insert(link));
        }
        let socket = self.socket().await;
        let socket = socket.map_err(|error| Rejection::Unreachable(error.kind()))?;
        let stream = match tls {
            Some(tls) => Either::Left(verify_host(tls, &self.destination.host, socket).await?),
            None => Either::Right(socket),
        };
        let (sender, connection) = transport::http_client()
            .handshake(TokioIo::new(stream))
            .await
            .map_err(Rejection::NoResponse)?;
        Ok(self.link.insert(Link {
            sender,
            tls: tls.cloned(),
            is_reused: false,
            _driver: AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades())),
        }))
    }

    /// A new socket goes to the address that passed the filter. The name is not resolved again.
    async fn socket(&mut self) -> io::Result<TcpStream> {
        match self.dialled.take().filter(is_open_and_silent) {
            Some(socket) => Ok(socket),
            None => network::connect(self.network, self.destination.address).await,
        }
    }
}

/// A host may close a socket on which no request has come for a while.
fn is_open_and_silent(socket: &TcpStream) -> bool {
    (socket.try_read(&mut [0])).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

impl Link {
    pub async fn send(&mut self, request: Request<Incoming>) -> hyper::Result<Response<Incoming>> {
        self.sender.send_request(request).await
    }

    pub fn is_reused(&self) -> bool {
        self.is_reused
    }
}
