//! Who is on the other end, and whom they speak for.

use std::net::{IpAddr, SocketAddr};

use bartizan_policy::Client;
use bartizan_policy::config::Network;

use crate::http::Head;
use crate::listeners::Door;

/// The other end of a connection.
pub struct Peer {
    pub address: IpAddr,
    /// The address, written once for all the connection's requests.
    pub text: String,
    pub door: Door,
}

/// How far a peer's forwarding headers are believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// A configured proxy.
    Proxy,
    /// Acts like a proxy from a private address, but is not configured. We believe nothing of its
    /// headers, yet pass them on, since the application may depend on them.
    LikelyProxy,
    None,
}

impl Peer {
    pub fn new(address: SocketAddr, door: Door) -> Self {
        let address = address.ip().to_canonical();
        Self { address, text: address.to_string(), door }
    }

    fn is_local(&self) -> bool {
        match self.address {
            IpAddr::V4(v4) => {
                let is_carrier_range = matches!(v4.octets(), [100, 64..128, ..]);
                v4.is_loopback() || v4.is_private() || v4.is_link_local() || is_carrier_range
            }
            IpAddr::V6(v6) => {
                v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local()
            }
        }
    }
}

/// The proxies that may name a client, and the header in which they do.
#[derive(Clone)]
pub struct Proxies {
    pub trusted: Vec<Network>,
    pub header: String,
    /// Whether only proxies ever call, as for forward-auth.
    pub are_all_peers: bool,
}

impl Proxies {
    pub fn identify(&self, peer: &Peer, head: &Head<'_>) -> (Client, Trust) {
        let lists = head.headers.iter().filter(|header| header.is(&self.header));
        if self.is_trusted(peer.address) {
            // Each proxy appends its own peer, so whatever lies left of a stranger is hearsay.
            let mut client = Client::Behind(peer.address);
            for hop in lists.flat_map(|header| header.items()).rev() {
                match address_in(hop) {
                    Some(proxy) if self.is_trusted(proxy) => client = Client::Behind(proxy),
                    Some(stranger) => return (Client::At(stranger), Trust::Proxy),
                    None => break,
                }
            }
            return (client, Trust::Proxy);
        }
        let forwards = || head.headers.iter().any(|h| h.is_forwarding() || h.is(&self.header));
        if self.are_all_peers || (peer.is_local() && forwards()) {
            return (Client::Behind(peer.address), Trust::LikelyProxy);
        }
        (Client::At(peer.address), Trust::None)
    }

    fn is_trusted(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|network| network.contains(address))
    }
}

/// Some load balancers add the port, and `Forwarded` writes `for="[::1]";proto=https`.
fn address_in(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?;
    let mut pairs = hop.split(';').filter_map(|pair| pair.trim().split_once('='));
    let named = pairs.find(|(name, _)| name.eq_ignore_ascii_case("for"));
    let node = named.map_or(hop, |(_, node)| node.trim_matches('"'));
    let address = node.trim_matches(['[', ']']).parse();
    let address = address.or_else(|_| node.parse().map(|with_port: SocketAddr| with_port.ip()));
    address.ok().map(|address| address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_each_proxy_writes_it() {
        let v4 = ["192.0.2.1", "192.0.2.1:80", "::ffff:192.0.2.1", "by=10.0.0.1;For=192.0.2.1"];
        let v6 = ["::2", "[::2]", "[::2]:80", "for=\"[::2]:80\";proto=https"];
        for (hops, address) in [(v4, "192.0.2.1"), (v6, "::2")] {
            assert_eq!(hops.map(|hop| address_in(hop.as_bytes())), [address.parse().ok(); 4]);
        }
        assert_eq!(address_in(b"for=unknown;by=10.0.0.1"), None);
    }

    #[test]
    fn a_remote_stranger_is_never_taken_for_a_proxy() {
        let proxies =
            Proxies { trusted: vec![], header: "x-forwarded-for".into(), are_all_peers: false };
        let raw = b"GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 10.0.0.1\r\n\r\n";
        let peer = Peer::new("203.0.113.9:1".parse().unwrap(), Door::Http);
        let identity = proxies.identify(&peer, &Head::parse(raw, 4).unwrap());
        assert_eq!(identity, (Client::At(peer.address), Trust::None));
    }
}
