//! Clients, as an operator names them.

use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use bartizan_event::subscriber;
use bartizan_values::{InvalidNetwork, Network};
use serde::{Deserialize, Serialize};

use crate::sql::Sql;

/// One client or a network of them. An IPv6 address stands for its /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Subnet {
    /// The first client and the last, each as [`subscriber`] gives it.
    first: IpAddr,
    last: IpAddr,
}

impl Subnet {
    /// Its one client, if it has no more.
    pub fn client(self) -> Option<IpAddr> {
        (self.first == self.last).then_some(self.first)
    }

    /// Whether the address is one of its clients'.
    pub fn contains(self, address: IpAddr) -> bool {
        (self.first..=self.last).contains(&subscriber(address))
    }

    /// As the configuration would hold it.
    pub fn network(self) -> Network {
        self.to_string().try_into().expect("it is written as a network")
    }

    /// Tests the `network` column, which is text: the parts that all its clients share, and then
    /// the next part between its bounds. Numbers of one length compare as their digits do.
    pub(crate) fn write_condition(self, sql: &mut Sql) {
        let (separator, radix) = if self.first.is_ipv4() { (".", 10_u32) } else { (":", 16) };
        let digits = |part: u32| if radix == 10 { format!("{part}") } else { format!("{part:x}") };
        let (first, last) = (parts(self.first), parts(self.last));
        let shared = first.iter().zip(&last).take_while(|(a, b)| a == b).count().min(3);
        let start = String::from_iter(first[..shared].iter().map(|&it| digits(it) + separator));
        let like = |sql: &mut Sql, pattern: String| {
            sql.push("network || ").text(separator).push(" LIKE ").text(&pattern);
        };
        // IPv6 leaves out the zeros at the end, so the first address may lack the shared parts.
        sql.push("(network = ").text(&self.first.to_string()).push(" OR ");
        like(sql, format!("{start}%"));
        sql.push(if self.first.is_ipv4() { " AND network NOT LIKE '%:%'" } else { "" });
        sql.push(" AND (1 = 0");
        for length in 1..=4 {
            let least = first[shared].max(if length == 1 { 0 } else { radix.pow(length - 1) });
            let most = last[shared].min(radix.pow(length) - 1);
            if least > most {
                continue;
            }
            let part = |sql: &mut Sql| {
                sql.push(" AND substr(network, ").bind(start.len() as i32 + 1);
                sql.push(", ").bind(length as i32).push(")");
            };
            like(sql.push(" OR "), format!("{start}{}{separator}%", "_".repeat(length as usize)));
            part(sql);
            sql.push(" NOT LIKE ").text(&format!("%{separator}%"));
            part(sql);
            sql.push(" BETWEEN ").text(&digits(least)).push(" AND ").text(&digits(most));
        }
        sql.push("))");
    }
}

/// The four numbers that tell a client.
fn parts(address: IpAddr) -> [u32; 4] {
    match address {
        IpAddr::V4(address) => address.octets().map(u32::from),
        IpAddr::V6(address) => std::array::from_fn(|at| address.segments()[at].into()),
    }
}

impl From<IpAddr> for Subnet {
    fn from(address: IpAddr) -> Self {
        Self { first: subscriber(address), last: subscriber(address) }
    }
}

impl FromStr for Subnet {
    type Err = InvalidNetwork;

    fn from_str(text: &str) -> Result<Self, InvalidNetwork> {
        // Logs write an address with its port, or in brackets.
        let text = text.trim();
        let address = text.parse::<SocketAddr>().map(|socket| socket.ip().to_string());
        let text = address.unwrap_or_else(|_| text.trim_matches(['[', ']']).to_owned());
        let (first, last) = Network::try_from(text)?.bounds();
        let (first, last) = (subscriber(first), subscriber(last));
        if first.is_ipv4() == last.is_ipv4() && first <= last {
            return Ok(Self { first, last });
        }
        // It is a part of `::/64`, whose loopback and IPv4 addresses are clients of their own.
        "::/64".parse()
    }
}

impl TryFrom<String> for Subnet {
    type Error = InvalidNetwork;

    fn try_from(text: String) -> Result<Self, InvalidNetwork> {
        text.parse()
    }
}

impl From<Subnet> for String {
    fn from(subnet: Subnet) -> Self {
        subnet.to_string()
    }
}

impl Display for Subnet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = parts(self.first).into_iter().zip(parts(self.last));
        let free: u32 = pairs.map(|(first, last)| (first ^ last).count_ones()).sum();
        match self.first {
            IpAddr::V6(first) if !first.is_loopback() => write!(out, "{first}/{}", 64 - free),
            first if free > 0 => write!(out, "{first}/{}", 32 - free),
            first => write!(out, "{first}"),
        }
    }
}
