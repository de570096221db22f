//! One connection from a sandbox: check its grant, decide, answer, and carry its bytes for as long as it may last.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sandglass_process::Share;
use sandglass_protocol::grant::Grant;
use sandglass_protocol::tunnel::{Answer, Index, Purpose};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use crate::address::Scope;
use crate::audit::{Outcome, Record};
use crate::handshake::{read_open, write_answer};
use crate::host::Host;
use crate::meter::{Meter, MeteredStream};
use crate::pods::{Permit, Pod};
use crate::proxy::Proxy;
use crate::refusal::Refusal;
use crate::rules::Route;
use crate::{inspect, network, transport};

/// The time for the first line.
const OPEN_TIME: Duration = Duration::from_secs(10);
/// A usual first line fits in this. Larger reads bypass the buffer.
const BUFFER_BYTES: usize = 1024;

enum Decision {
    /// The answer is all that was asked for.
    Answer(Answer),
    Carry(Arc<Pod>, Permit, Target),
}

enum Target {
    Mirror(Index),
    Host(Destination, TcpStream),
}

/// An allowed host, and the address at which it answered.
#[derive(Clone)]
pub struct Destination {
    pub host: Host,
    pub address: SocketAddr,
    pub route: Route,
}

/// Serves the connection to its end, and fills in `record` on the way.
pub async fn serve(
    proxy: &Proxy,
    stream: TcpStream,
    handshake: Share<IpAddr>,
    record: &mut Record,
    cut_off: &CancellationToken,
) -> Outcome {
    // If this or an answer fails, the peer is gone, and the next read or write says so.
    let _ = stream.set_nodelay(true);
    let mut stream = BufReader::with_capacity(BUFFER_BYTES, stream);
    let decision = cut_off
        .run_until_cancelled(decide(proxy, &mut stream, handshake, record))
        .await
        .unwrap_or(Err(Refusal::Shutdown));
    match decision {
        Err(refusal) => {
            let _ = write_answer(&mut stream, &Answer::Refused(refusal.to_string())).await;
            Outcome::Refused(refusal)
        }
        Ok(Decision::Answer(answer)) => {
            let _ = write_answer(&mut stream, &answer).await;
            Outcome::Answered
        }
        Ok(Decision::Carry(pod, _permit, target)) => {
            let _ = write_answer(&mut stream, &Answer::Connected).await;
            let stream =
                MeteredStream::new(stream, record.meter.clone(), pod.clone(), &proxy.metrics);
            proxy.metrics.open_connections.inc();
            let outcome = cut_off
                .run_until_cancelled(carry_within_limits(
                    proxy,
                    &pod,
                    &record.meter,
                    stream,
                    target,
                ))
                .await;
            proxy.metrics.open_connections.dec();
            outcome.unwrap_or(Outcome::Cut(Refusal::Shutdown))
        }
    }
}

async fn decide(
    proxy: &Proxy,
    stream: &mut BufReader<TcpStream>,
    handshake: Share<IpAddr>,
    record: &mut Record,
) -> Result<Decision, Refusal> {
    let Ok(Ok(open)) = tokio::time::timeout(OPEN_TIME, read_open(stream)).await else {
        return Err(Refusal::BadOpen);
    };
    drop(handshake);
    record.set_purpose(&open.purpose);
    let (pod, grant) = authenticate(proxy, &open.grant, record)?;
    match open.purpose {
        Purpose::Renew => Ok(Decision::Answer(Answer::Renewed)),
        Purpose::Lookup { host } => {
            let host = record.host.insert(host.parse()?);
            let ports = proxy.rules.ports(&grant.rule_sets, host)?;
            Ok(Decision::Answer(Answer::Ports(ports)))
        }
        Purpose::Mirror(_) if !grant.packages => Err(Refusal::Packages),
        Purpose::Mirror(index) if !proxy.mirror.serves(index) => Err(Refusal::NoMirror),
        Purpose::Mirror(index) => {
            let permit = proxy.pods.reserve(&pod)?;
            Ok(Decision::Carry(pod, permit, Target::Mirror(index)))
        }
        Purpose::Connect { host, port } => {
            record.port = Some(port);
            let host = record.host.insert(host.parse()?).clone();
            let route = proxy.rules.route(&grant.rule_sets, &host, port)?;
            let permit = proxy.pods.reserve(&pod)?;
            let (upstream, address) =
                network::dial(&*proxy.network, &host, port, route.allows_private()).await?;
            record.address = Some(address);
            let destination = Destination {
                host,
                address,
                route,
            };
            Ok(Decision::Carry(
                pod,
                permit,
                Target::Host(destination, upstream),
            ))
        }
    }
}

/// Gives the peer's Pod and its newest grant, which may be newer than the one that it showed.
fn authenticate(
    proxy: &Proxy,
    signed: &str,
    record: &mut Record,
) -> Result<(Arc<Pod>, Arc<Grant>), Refusal> {
    let now_ms = (proxy.clock)();
    let shown = record.grant.insert(Arc::new(proxy.grant_key.open(signed)?));
    shown.check(record.peer, now_ms)?;
    let pod = proxy.pods.admit(shown);
    let newest = record.grant.insert(pod.grant()).clone();
    // A newer grant with other addresses is for a new Pod of the same name.
    newest.check(record.peer, now_ms)?;
    Ok((pod, newest))
}

async fn carry_within_limits(
    proxy: &Proxy,
    pod: &Pod,
    meter: &Meter,
    stream: MeteredStream,
    target: Target,
) -> Outcome {
    let destination = match &target {
        Target::Mirror(_) => None,
        Target::Host(destination, _) => Some(destination.clone()),
    };
    // A connection was set up for its rules, so it ends with any change to them.
    let covers = |grant: &Grant| match &destination {
        None => grant.packages,
        Some(Destination {
            host,
            address,
            route,
        }) => {
            let now = proxy.rules.route(&grant.rule_sets, host, address.port());
            now.is_ok_and(|now| now == *route)
        }
    };
    // The future is large, and boxing it keeps lookups and waiting handshakes small.
    let carried = Box::pin(carry(proxy, pod, meter, stream, target));
    tokio::select! {
        biased;
        refusal = pod.revoked(covers) => Outcome::Cut(refusal),
        () = meter.idle_for(proxy.idle_time) => Outcome::Cut(Refusal::Idle),
        result = carried => match (meter.exceeded.get(), result) {
            (Some(refusal), _) => Outcome::Cut(*refusal),
            (None, Ok(())) => Outcome::Closed,
            (None, Err(error)) => {
                tracing::debug!(error = format!("{error:#}"), "a connection broke");
                Outcome::Broken
            }
        },
    }
}

async fn carry(
    proxy: &Proxy,
    pod: &Pod,
    meter: &Meter,
    stream: MeteredStream,
    target: Target,
) -> anyhow::Result<()> {
    match target {
        Target::Mirror(index) => {
            let service = service_fn(|request: http::Request<_>| async move {
                meter.requests.fetch_add(1, Relaxed);
                let (head, _) = request.into_parts();
                let response = proxy.mirror.handle(index, head, &pod.mirror_client()).await;
                Ok::<_, Infallible>(response)
            });
            let connection =
                transport::http_server().serve_connection(TokioIo::new(stream), service);
            Ok(connection.await?)
        }
        Target::Host(mut destination, upstream) => {
            destination.route = destination
                .route
                .within(Scope::of(destination.address.ip()));
            if destination.route.needs_inspection() {
                inspect::serve(proxy, meter, &destination, stream, upstream).await
            } else {
                Ok(transport::splice(stream, upstream).await?)
            }
        }
    }
}
