//! Sets of clients: by network, by a list in a file, and by country or autonomous system.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use bartizan_values::{InvalidNetwork, List, Network};
use maxminddb::{LookupResult, MaxMindDbError, Reader, WithinOptions, path};
use serde::Deserialize;

/// Who sent a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// The client at this address.
    At(IpAddr),
    /// A proxy at this address, on behalf of someone that we cannot name.
    Behind(IpAddr),
    /// The request came from a file that names no client.
    Unknown,
}

impl Client {
    /// Its address, or that of the proxy before it.
    pub fn address(self) -> Option<IpAddr> {
        match self {
            Self::At(address) | Self::Behind(address) => Some(address),
            Self::Unknown => None,
        }
    }
}

/// Where one client is, once a rule has asked.
#[derive(Default)]
pub(crate) struct Location {
    country: OnceCell<Option<[u8; 2]>>,
    system: OnceCell<Option<u32>>,
}

/// The clients that a rule names: `["10.0.0.0/8", "file:blocked.txt", "country:DE", "asn:64500"]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "List<Entry>")]
pub struct Clients {
    networks: Arc<Networks>,
    /// The files of lists, as they were written.
    pub lists: Vec<String>,
    /// ISO codes, in upper case.
    pub countries: Vec<[u8; 2]>,
    /// The numbers of autonomous systems.
    pub systems: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Entry {
    Network(Network),
    List(String),
    Country([u8; 2]),
    System(u32),
}

#[derive(Debug, thiserror::Error)]
enum EntryError {
    #[error("{0}. Or write \"file:PATH\", \"country:DE\" or \"asn:64500\"")]
    Network(#[from] InvalidNetwork),
    #[error("write a country by its two letters, as \"country:DE\"")]
    Country,
    #[error("write an autonomous system by its number, as \"asn:64500\"")]
    System,
}

impl TryFrom<String> for Entry {
    type Error = EntryError;

    fn try_from(text: String) -> Result<Self, EntryError> {
        match text.split_once(':') {
            Some(("file", path)) => Ok(Self::List(path.to_owned())),
            Some(("country", code)) => country(code).map(Self::Country).ok_or(EntryError::Country),
            Some(("asn", number)) => number
                .trim_start_matches("AS")
                .parse()
                .map(Self::System)
                .map_err(|_| EntryError::System),
            _ => Ok(Self::Network(text.try_into()?)),
        }
    }
}

fn country(code: &str) -> Option<[u8; 2]> {
    let letters: [u8; 2] = code.as_bytes().try_into().ok()?;
    letters.iter().all(u8::is_ascii_alphabetic).then(|| letters.map(|it| it.to_ascii_uppercase()))
}

impl From<List<Entry>> for Clients {
    fn from(entries: List<Entry>) -> Self {
        let (mut clients, mut networks) = (Self::default(), Vec::new());
        for entry in entries.iter() {
            match entry {
                Entry::Network(network) => networks.push(*network),
                Entry::List(path) => clients.lists.push(path.clone()),
                Entry::Country(code) => clients.countries.push(*code),
                Entry::System(number) => clients.systems.push(*number),
            }
        }
        Self { networks: Arc::new(networks.into_iter().collect()), ..clients }
    }
}

impl Clients {
    /// With these networks too.
    pub fn with(self, more: &[Network]) -> Self {
        let more = more.iter().copied().collect();
        Self { networks: Networks::union(&[&self.networks, &more]).into(), ..self }
    }

    pub(crate) fn include(&self, address: IpAddr, data: &ClientData, location: &Location) -> bool {
        let is_listed =
            |path: &String| data.lists.get(path).is_some_and(|list| list.contains(address));
        let country = || *location.country.get_or_init(|| data.find(address, Geography::country));
        let system = || *location.system.get_or_init(|| data.find(address, Geography::system));
        self.networks.contains(address)
            || self.lists.iter().any(is_listed)
            || (!self.countries.is_empty()
                && country().is_some_and(|it| self.countries.contains(&it)))
            || (!self.systems.is_empty() && system().is_some_and(|it| self.systems.contains(&it)))
    }

    pub(crate) fn only_networks(&self) -> Option<&Networks> {
        (self.lists.is_empty() && self.countries.is_empty() && self.systems.is_empty())
            .then_some(&self.networks)
    }
}

/// What the files that [`Clients`] refer to hold.
#[derive(Clone, Debug, Default)]
pub struct ClientData {
    /// By the names in [`Clients::lists`].
    pub lists: BTreeMap<String, Arc<Networks>>,
    /// The first that knows an address answers.
    pub databases: Vec<Arc<Geography>>,
}

impl ClientData {
    fn find<T>(&self, address: IpAddr, read: fn(&Record<'_>) -> Option<T>) -> Option<T> {
        self.databases.iter().find_map(|it| read(&it.0.lookup(address.to_canonical()).ok()?))
    }
}

/// Any number of networks, as sorted ranges that do not overlap. A binary search of 100,000 takes
/// 17 steps in 800 KB, where a prefix trie would follow up to 32 pointers.
#[derive(Debug, Default)]
pub struct Networks {
    v4: Vec<(u32, u32)>,
    v6: Vec<(u128, u128)>,
}

impl Networks {
    /// An IPv4 address mapped into IPv6 counts as the IPv4 address.
    pub fn contains(&self, address: IpAddr) -> bool {
        fn has<N: Ord + Copy>(ranges: &[(N, N)], number: N) -> bool {
            ranges.get(ranges.partition_point(|it| it.1 < number)).is_some_and(|it| it.0 <= number)
        }
        match address.to_canonical() {
            IpAddr::V4(address) => has(&self.v4, address.to_bits()),
            IpAddr::V6(address) => has(&self.v6, address.to_bits()),
        }
    }

    /// How many there are, where those that overlap count as one.
    pub fn count(&self) -> usize {
        self.v4.len() + self.v6.len()
    }

    pub(crate) fn union(all: &[&Self]) -> Self {
        Self {
            v4: merged(all.iter().flat_map(|it| &it.v4).copied().collect()),
            v6: merged(all.iter().flat_map(|it| &it.v6).copied().collect()),
        }
    }
}

impl FromIterator<Network> for Networks {
    fn from_iter<I: IntoIterator<Item = Network>>(networks: I) -> Self {
        let (mut v4, mut v6) = (Vec::new(), Vec::new());
        for network in networks {
            match network.bounds() {
                (IpAddr::V4(first), IpAddr::V4(last)) => v4.push((first.to_bits(), last.to_bits())),
                (IpAddr::V6(first), IpAddr::V6(last)) => v6.push((first.to_bits(), last.to_bits())),
                _ => unreachable!("a network is of one family"),
            }
        }
        Self { v4: merged(v4), v6: merged(v6) }
    }
}

fn merged<N: Ord + Copy>(mut ranges: Vec<(N, N)>) -> Vec<(N, N)> {
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
        overlaps
    });
    ranges
}

/// A database in MaxMind's format, with the fields of its GeoLite2 databases.
pub struct Geography(Reader<Vec<u8>>);

type Record<'a> = LookupResult<'a, Vec<u8>>;

impl Geography {
    /// Reads the bytes of an `.mmdb` file.
    pub fn new(bytes: Vec<u8>) -> Result<Self, MaxMindDbError> {
        Reader::from_source(bytes).map(Self)
    }

    /// Whether its records name countries.
    pub fn has_countries(&self) -> bool {
        self.has(Self::country)
    }

    /// Whether its records name autonomous systems.
    pub fn has_systems(&self) -> bool {
        self.has(Self::system)
    }

    fn has<T>(&self, read: fn(&Record<'_>) -> Option<T>) -> bool {
        let records = self.0.networks(WithinOptions::default()).into_iter().flatten();
        records.take(1000).flatten().any(|record| read(&record).is_some())
    }

    fn country(record: &Record<'_>) -> Option<[u8; 2]> {
        country(record.decode_path(&path!["country", "iso_code"]).ok()??)
    }

    fn system(record: &Record<'_>) -> Option<u32> {
        record.decode_path(&path!["autonomous_system_number"]).ok()?
    }
}

impl fmt::Debug for Geography {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.metadata().database_type)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_agree_with_trying_each_network() {
        let mut rng = fastrand::Rng::with_seed(1);
        let address = |rng: &mut fastrand::Rng| match rng.bool() {
            true => format!("10.0.{}.{}", rng.u8(..), rng.u8(..)),
            false => format!("fd00::{:x}", rng.u16(..)),
        };
        let networks = Vec::from_iter((0..300).map(|_| {
            let address = address(&mut rng);
            let bits = if address.contains(':') { 128 } else { 32 } - rng.u8(..11);
            Network::try_from(format!("{address}/{bits}")).unwrap()
        }));
        let ranges = Networks::from_iter(networks.iter().copied());
        for _ in 0..3000 {
            let address = address(&mut rng).parse().unwrap();
            assert_eq!(ranges.contains(address), networks.iter().any(|it| it.contains(address)));
        }
    }
}
