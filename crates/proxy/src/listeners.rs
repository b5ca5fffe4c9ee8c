//! The sockets that accept connections.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use bartizan_policy::Config;
use socket2::{Domain, Socket, Type};

use crate::SetupError;

pub const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const USUAL: SocketAddr = SocketAddr::new(LOOPBACK, 8480);
const USUAL_ADMIN: SocketAddr = SocketAddr::new(LOOPBACK, 8481);

/// The file in the data directory that says where the latest server's admin side listens.
pub const ADMIN_ADDRESS_FILE: &str = "admin-address";

/// What a listener is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Http,
    Https,
    Admin,
    DemoSite,
}

#[derive(Clone)]
pub struct Listener {
    pub door: Door,
    /// Differs from `configured` where the system chose the port.
    pub address: SocketAddr,
    pub socket: Arc<TcpListener>,
    configured: SocketAddr,
}

impl Listener {
    pub fn bind(door: Door, address: SocketAddr, is_v6_only: bool) -> Result<Self, SetupError> {
        let bind = || -> io::Result<Self> {
            let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_reuse_address(true)?;
            // Accepted connections inherit it.
            socket.set_tcp_nodelay(true)?;
            if address.is_ipv6() {
                socket.set_only_v6(is_v6_only)?;
            }
            socket.bind(&address.into())?;
            socket.listen(4096)?;
            socket.set_nonblocking(true)?;
            let socket = Arc::new(TcpListener::from(socket));
            Ok(Self { door, address: socket.local_addr()?, socket, configured: address })
        };
        bind().map_err(|cause| SetupError::Listen { address, cause })
    }

    /// Moves to a free port if the wanted one is busy.
    pub fn bind_or_any(door: Door, wanted: SocketAddr) -> Result<Self, SetupError> {
        match Self::bind(door, wanted, false) {
            Err(SetupError::Listen { cause, .. }) if cause.kind() == ErrorKind::AddrInUse => {
                let any = Self::bind(door, SocketAddr::new(wanted.ip(), 0), false)?;
                Ok(Self { configured: wanted, ..any })
            }
            bound => bound,
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.door, self.address) == (other.door, other.address)
    }

    pub fn announcement(&self) -> String {
        match self.door {
            Door::Http => format!("listening on http://{}", self.address),
            Door::Https => format!("listening on https://{}", self.address),
            Door::Admin => {
                format!("admin on http://{}", self.address)
            }
            Door::DemoSite => format!("the demo's own site is on http://{}", self.address),
        }
    }
}

/// The addresses at which clients arrive.
pub fn public(config: &Config) -> Vec<(Door, SocketAddr)> {
    let plain = config.listen.iter().map(|address| (Door::Http, address.0));
    let all: Vec<_> = plain.chain(config.listen_tls.iter().map(|at| (Door::Https, at.0))).collect();
    if all.is_empty() { vec![(Door::Http, USUAL)] } else { all }
}

/// The listeners that `config` asks for. Those already open are kept, with their waiting clients.
pub fn open(config: &Config, running: &[Listener]) -> Result<Vec<Listener>, SetupError> {
    let mut wanted = public(config);
    wanted.push((Door::Admin, config.admin.map_or(USUAL_ADMIN, |address| address.0)));
    let open_one = |&(door, address): &(Door, SocketAddr)| {
        let is_it = |old: &&Listener| {
            old.configured == address && (old.door == door || address.port() != 0)
        };
        match running.iter().find(is_it) {
            Some(old) => Ok(Listener { door, ..old.clone() }),
            None if door == Door::Admin && config.admin.is_none() => {
                Listener::bind_or_any(door, address)
            }
            None => {
                let has_v4 =
                    wanted.iter().any(|(_, v4)| v4.is_ipv4() && v4.port() == address.port());
                Listener::bind(door, address, has_v4)
            }
        }
    };
    let demo_site = running.iter().filter(|listener| listener.door == Door::DemoSite);
    wanted.iter().map(open_one).chain(demo_site.cloned().map(Ok)).collect()
}

/// For the demo: the usual address or a free one, and the site behind it.
pub fn open_demo(config: &Config) -> Result<Vec<Listener>, SetupError> {
    let mut open = vec![Listener::bind(Door::DemoSite, SocketAddr::new(LOOPBACK, 0), false)?];
    if config.listen.is_empty() {
        open.push(Listener::bind_or_any(Door::Http, USUAL)?);
    }
    Ok(open)
}
