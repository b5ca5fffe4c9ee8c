//! One thread's event loop: it accepts connections and serves each to its end.

use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::client::Peer;
use crate::http::{Stream, Wire, h1, h2};
use crate::listeners::{Door, Listener};
use crate::server::Shared;
use crate::tls::ACME_PROTOCOL;
use crate::upstream::Pool;

/// Threads for each worker's large bodies, disk and name lookups. They exist only while needed.
const HELPERS: usize = 16;

pub struct Worker {
    pub shared: Arc<Shared>,
    pub pool: Rc<Pool>,
    /// This thread's own, so that waiting on it takes no shared lock.
    pub draining: CancellationToken,
}

pub fn spawn(shared: Arc<Shared>, listeners: watch::Receiver<Vec<Listener>>) -> io::Result<()> {
    let (report, started) = std::sync::mpsc::channel();
    thread::Builder::new().name("worker".into()).spawn(move || match runtime() {
        Err(error) => _ = report.send(Err(error)),
        Ok(runtime) => {
            _ = report.send(Ok(()));
            let worker = Worker { shared, pool: Rc::default(), draining: CancellationToken::new() };
            runtime.block_on(Rc::new(worker).follow(listeners));
        }
    })?;
    started.recv().map_err(io::Error::other)?
}

pub fn runtime() -> io::Result<LocalRuntime> {
    let mut builder = Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(HELPERS).thread_name("helper");
    builder.build_local(LocalOptions::default())
}

impl Worker {
    /// Accepts on whichever listeners are current, until the server ends.
    async fn follow(self: Rc<Self>, mut listeners: watch::Receiver<Vec<Listener>>) {
        loop {
            let stop = CancellationToken::new();
            for listener in listeners.borrow_and_update().iter() {
                match listener.socket.try_clone().and_then(TcpListener::from_std) {
                    Ok(socket) => {
                        _ = spawn_local(self.clone().accept(socket, listener.door, stop.clone()))
                    }
                    Err(error) => {
                        self.shared.journal.warn(format_args!("{}: {error}", listener.address))
                    }
                }
            }
            if self.shared.is_draining() {
                self.draining.cancel();
            }
            if listeners.changed().await.is_err() {
                return;
            }
            stop.cancel();
        }
    }

    async fn accept(self: Rc<Self>, socket: TcpListener, door: Door, stop: CancellationToken) {
        while let Some(accepted) = stop.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((tcp, address)) => self.admit(tcp, address, door),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.shared.journal.warn(format_args!("cannot accept a connection: {error}"));
                    sleep(Duration::from_millis(200)).await;
                }
            }
            // A burst of connections is shared with the other workers.
            tokio::task::yield_now().await;
        }
        // Closing the socket would reset the clients that already wait in its queue.
        let Ok(socket) = socket.into_std() else { return };
        while let Ok((tcp, address)) = socket.accept() {
            if let Ok(tcp) = tcp.set_nonblocking(true).and_then(|()| TcpStream::from_std(tcp)) {
                self.admit(tcp, address, door);
            }
        }
    }

    fn admit(self: &Rc<Self>, tcp: TcpStream, address: SocketAddr, door: Door) {
        let (metrics, settings) = (&self.shared.metrics, self.shared.settings.load());
        let mut open = None;
        if matches!(door, Door::Http | Door::Https) {
            if metrics.connections.get() >= i64::from(settings.most_connections) {
                metrics.connections_refused.inc();
                return;
            }
            metrics.connections.inc();
            open = Some(Open(metrics.connections.clone()));
        }
        let (worker, peer) = (Rc::clone(self), Peer::new(address, door));
        spawn_local(async move {
            let _open = open;
            match door {
                Door::Https => Box::pin(worker.serve_tls(peer, tcp)).await,
                _ => h1::serve(worker, peer, Wire::new(Stream::Left(tcp))).await,
            }
        });
    }

    async fn serve_tls(self: Rc<Self>, peer: Peer, tcp: TcpStream) {
        let acceptor = TlsAcceptor::from(Arc::clone(&self.shared.settings.load().tls));
        let patience = self.shared.connection_limits().0.client.0;
        let Ok(Ok(tls)) = timeout(patience, acceptor.accept(tcp)).await else { return };
        let protocol = tls.get_ref().1.alpn_protocol();
        let (is_h2, is_challenge) = (protocol == Some(b"h2"), protocol == Some(ACME_PROTOCOL));
        let wire = Wire::new(Stream::Right(Box::new(tls.into())));
        if is_h2 {
            h2::serve(self, peer, wire).await;
        } else if !is_challenge {
            h1::serve(self, peer, wire).await;
        }
    }
}

/// Counts a connection for as long as it lives.
struct Open(Gauge);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}
