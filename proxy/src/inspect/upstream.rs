//! The host's side of an inspected connection. It is kept between requests, and never shared between sandboxes.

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
use crate::host::Host;
use crate::network::{self, Network};
use crate::transport;
use crate::tunnel::Destination;

pub struct Upstream<'a> {
    network: &'a dyn Network,
    destination: &'a Destination,
    /// The link that began before there was a request, until the first request takes it.
    opening: Option<Opening>,
    link: Option<Link>,
}

struct Opening {
    tls: Tls,
    task: AbortOnDropHandle<Result<Link, Rejection>>,
}

/// One HTTP connection to the host.
pub struct Link {
    sender: SendRequest<Incoming>,
    tls: Tls,
    is_reused: bool,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

/// What verifies the host. Absent for plain HTTP.
type Tls = Option<Arc<ClientConfig>>;

fn is_same(one: &Tls, other: &Tls) -> bool {
    one.as_ref().map(Arc::as_ptr) == other.as_ref().map(Arc::as_ptr)
}

impl<'a> Upstream<'a> {
    /// Begins a link over `dialled` at once, so that the host's TLS handshake overlaps the program's. `likely` is a
    /// guess at what the first request's rule will ask for.
    pub fn new(
        network: &'a dyn Network,
        destination: &'a Destination,
        dialled: TcpStream,
        likely: Tls,
    ) -> Self {
        let open = Link::open(dialled, destination.host.clone(), likely.clone());
        Self {
            network,
            destination,
            opening: Some(Opening {
                tls: likely,
                task: AbortOnDropHandle::new(tokio::spawn(open)),
            }),
            link: None,
        }
    }

    /// A connection that is ready for a request. An earlier one is used only if `tls` is what verified it, so that
    /// one rule's `caBundle` never vouches for another rule's credential.
    pub async fn link(&mut self, tls: Tls) -> Result<&mut Link, Rejection> {
        if let Some(link) = &mut self.link {
            link.is_reused = true;
        }
        if let Some(opening) = self.opening.take()
            && is_same(&opening.tls, &tls)
        {
            self.link = opening.task.await.ok().transpose()?;
        }
        // A host may close a connection on which no request has come for a while.
        if let Some(mut link) = self.link.take()
            && is_same(&link.tls, &tls)
            && link.sender.ready().await.is_ok()
        {
            return Ok(self.link.insert(link));
        }
        // This is the address that passed the filter. The name is not resolved again.
        let socket = network::connect(self.network, self.destination.address)
            .await
            .map_err(|error| Rejection::Unreachable(error.kind()))?;
        let link = Link::open(socket, self.destination.host.clone(), tls).await?;
        Ok(self.link.insert(link))
    }
}

impl Link {
    async fn open(socket: TcpStream, host: Host, tls: Tls) -> Result<Self, Rejection> {
        let stream = match &tls {
            Some(tls) => Either::Left(verify_host(tls, &host, socket).await?),
            None => Either::Right(socket),
        };
        let (sender, connection) = transport::http_client()
            .handshake(TokioIo::new(stream))
            .await
            .map_err(Rejection::NoResponse)?;
        Ok(Self {
            sender,
            tls,
            is_reused: false,
            _driver: AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades())),
        })
    }

    pub async fn send(&mut self, request: Request<Incoming>) -> hyper::Result<Response<Incoming>> {
        self.sender.send_request(request).await
    }

    pub fn is_reused(&self) -> bool {
        self.is_reused
    }
}
