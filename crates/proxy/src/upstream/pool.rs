//! One thread's idle connections to applications.
//!
//! An application may close an idle connection just as we write to it. A request that can be
//! repeated is then simply sent again. Any other takes only a connection that is unlikely to be
//! closing, and is sent again only on proof that the application never read it.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;
use std::mem::MaybeUninit;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::Interest;
use tokio::time::{Instant, sleep, sleep_until};

use crate::http::{Stream, Wire, tcp};

const MOST_IDLE: usize = 512;
const LONGEST_IDLE: Duration = Duration::from_secs(20);
/// An older connection is not reused, so that a busy proxy too follows a change in DNS.
const LONGEST_LIFE: Duration = Duration::from_secs(60);
/// Below the keep-alive time of any common server.
const SAFELY_FRESH: Duration = Duration::from_millis(900);
/// Some servers close after each answer without saying so. By this time they have.
const SETTLED: Duration = Duration::from_millis(10);
/// Time for a reset to come back.
const ROUND_TRIP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Pool {
    /// By instance. While this has keys, a task sweeps it.
    idle: RefCell<HashMap<u64, Idle>>,
}

#[derive(Default)]
struct Idle {
    /// The latest is last.
    connections: VecDeque<Connection>,
    /// Whether the instance has answered twice on one connection, and has closed none since.
    keeps_alive: bool,
}

pub struct Connection {
    pub wire: Wire,
    pub was_reused: bool,
    opened: Instant,
    idle_since: Instant,
}

impl Pool {
    pub async fn take(&self, key: u64, may_repeat: bool) -> Option<Connection> {
        loop {
            let pop = |idle: &mut Idle| Some((idle.connections.pop_back()?, idle.keeps_alive));
            let (connection, keeps_alive) = self.idle.borrow_mut().get_mut(&key).and_then(pop)?;
            if !may_repeat {
                if connection.idle_since.elapsed() > SAFELY_FRESH {
                    return None;
                }
                if !keeps_alive {
                    sleep_until(connection.idle_since + SETTLED).await;
                }
            }
            if connection.is_quiet(may_repeat) {
                return Some(connection);
            }
            // Another server may have taken the instance's place.
            self.idle.borrow_mut().get_mut(&key)?.keeps_alive = false;
        }
    }

    pub fn put(self: &Rc<Self>, key: u64, connection: Connection) {
        let now = Instant::now();
        if now - connection.opened > LONGEST_LIFE {
            return;
        }
        let mut idle = self.idle.borrow_mut();
        if idle.is_empty() {
            tokio::task::spawn_local(Rc::clone(self).sweep());
        }
        let Idle { connections, keeps_alive } = idle.entry(key).or_default();
        *keeps_alive |= connection.was_reused;
        if connections.len() == MOST_IDLE {
            connections.pop_front();
        }
        let wire = Wire::new(connection.wire.io);
        connections.push_back(Connection { wire, was_reused: true, idle_since: now, ..connection });
    }

    /// Ends once nothing is left, so an idle proxy never wakes.
    async fn sweep(self: Rc<Self>) {
        while !self.idle.borrow().is_empty() {
            sleep(LONGEST_IDLE / 2).await;
            self.idle.borrow_mut().retain(|_, Idle { connections, .. }| {
                connections.retain(|connection| connection.idle_since.elapsed() < LONGEST_IDLE);
                !connections.is_empty()
            });
        }
    }
}

impl Connection {
    pub fn new(io: Stream) -> Self {
        Self {
            wire: Wire::new(io),
            was_reused: false,
            opened: Instant::now(),
            idle_since: Instant::now(),
        }
    }

    /// Whether the application had closed this connection before our request reached it. Its system
    /// then follows the close with a reset, which ours reports as a broken pipe. An application
    /// that closes after reading the request causes no reset.
    pub async fn was_closed_first(&self) -> bool {
        sleep(ROUND_TRIP).await;
        matches!(tcp(&self.wire.io).take_error(), Ok(Some(error)) if error.kind() == ErrorKind::BrokenPipe)
    }

    /// Neither closed nor holding bytes that would pass for the next answer. For a request that can
    /// be repeated, the word of the event loop's latest turn is enough, and spares a system call.
    fn is_quiet(&self, may_repeat: bool) -> bool {
        let tcp = tcp(&self.wire.io);
        let peek = || socket2::SockRef::from(tcp).peek(&mut [MaybeUninit::uninit()]);
        let peeked = if may_repeat { tcp.try_io(Interest::READABLE, peek) } else { peek() };
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_request_waits_for_a_close_only_until_the_instance_has_kept_a_connection_open() {
        crate::proxy::runtime().unwrap().block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            let open =
                async || Connection::new(Stream::Left(TcpStream::connect(address).await.unwrap()));
            let pool = Rc::<Pool>::default();
            // Its time to settle is far off, however slowly the test runs.
            let take_at_once = || {
                let mut idle = pool.idle.borrow_mut();
                idle.get_mut(&1).unwrap().connections[0].idle_since += LONGEST_LIFE;
                drop(idle);
                pool.take(1, false).now_or_never().flatten()
            };
            pool.put(1, open().await);
            assert!(take_at_once().is_none());
            pool.put(1, Connection { was_reused: true, ..open().await });
            assert!(take_at_once().is_some());
            pool.put(1, open().await);
            assert!(take_at_once().is_some());
        });
    }

    #[tokio::test]
    async fn a_close_before_the_request_is_told_from_one_after_it() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for closes_first in [true, false] {
            let tcp = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let mut connection = Connection::new(Stream::Left(tcp));
            let application = Some(listener.accept().await.unwrap().0).filter(|_| !closes_first);
            connection.wire.io.write_all(b"x").await.unwrap();
            if let Some(mut application) = application {
                application.read_u8().await.unwrap();
            }
            assert_eq!(connection.wire.fill().await.unwrap(), 0);
            assert_eq!(connection.was_closed_first().await, closes_first);
        }
    }
}
