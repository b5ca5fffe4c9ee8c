//! A site's endpoints by how their paths start. Many routes start alike, so each question about a
//! start is worked out once, when it is first asked.

use ahash::{HashMap, HashMapExt, HashSet};

use super::rows::distinct;
use super::traffic::{Fields, ID, SiteTraffic};

/// A method and a top-level field.
pub(super) type Input<'a> = (&'a str, &'a str);

/// An endpoint.
#[derive(Clone, Copy)]
pub(super) struct Peer<'a> {
    pub path: &'a [String],
    method: &'a str,
    pub fields: &'a Fields,
}

/// The endpoints whose paths start with some segments, each of which is fixed or a wildcard.
#[derive(Default)]
pub(super) struct Prefix<'a> {
    length: usize,
    /// In the order of their paths, as is every list that is made from it.
    peers: Vec<Peer<'a>>,
    /// For the next segment, and for the next two.
    parts: [Option<Parts<'a>>; 2],
    nesting: HashMap<Input<'a>, bool>,
    longer: HashMap<Option<String>, Prefix<'a>>,
}

/// The paths of a [`Prefix`], cut into the value of the next segments and the tail after them.
pub(super) struct Parts<'a> {
    value: std::ops::Range<usize>,
    by_value: HashMap<&'a [String], Vec<Peer<'a>>>,
    by_tail: HashMap<&'a [String], Vec<Peer<'a>>>,
    shared: HashMap<Vec<String>, Vec<(&'a [String], usize)>>,
}

impl Peer<'_> {
    pub fn takes(&self, (method, field): Input<'_>) -> bool {
        self.method == method && self.fields.sent.contains(field)
    }
}

impl<'a> Prefix<'a> {
    pub fn root(traffic: &'a SiteTraffic) -> Self {
        let peers = traffic.endpoints.iter();
        let peers = peers.map(|((path, method), fields)| Peer { path, method, fields }).collect();
        Self { peers, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.length
    }

    /// With one more segment, or with a wildcard for `None`.
    pub fn then(&mut self, segment: Option<&String>) -> &mut Self {
        let key = segment.cloned();
        if !self.longer.contains_key(&key) {
            let peers = match segment {
                Some(segment) => self.parts(1).with_value(std::slice::from_ref(segment)).to_vec(),
                None => {
                    self.peers.iter().filter(|it| it.path.len() > self.length).copied().collect()
                }
            };
            self.longer
                .insert(key.clone(), Self { length: self.length + 1, peers, ..Self::default() });
        }
        self.longer.entry(key).or_default()
    }

    /// `length` is 1 or 2.
    pub fn parts(&mut self, length: usize) -> &mut Parts<'a> {
        self.parts[length - 1].get_or_insert_with(|| {
            let value = self.length..self.length + length;
            let (mut by_value, mut by_tail) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
            for &peer in self.peers.iter().filter(|peer| peer.path.len() >= value.end) {
                by_value.entry(&peer.path[value.clone()]).or_default().push(peer);
                by_tail.entry(&peer.path[value.end..]).or_default().push(peer);
            }
            Parts { value, by_value, by_tail, shared: HashMap::new() }
        })
    }

    /// Whether files that take an input lie both right after it and in folders below.
    pub fn nests(&mut self, input: Input<'a>, is_file: fn(&[String]) -> bool) -> bool {
        *self.nesting.entry(input).or_insert_with(|| {
            let files = self.peers.iter().filter(|peer| peer.takes(input) && is_file(peer.path));
            let mut depths = files.map(|peer| peer.path.len());
            depths.clone().any(|it| it == self.length + 1) && depths.any(|it| it > self.length + 1)
        })
    }
}

impl<'a> Parts<'a> {
    pub fn with_value(&self, value: &[String]) -> &[Peer<'a>] {
        peers_at(&self.by_value, value)
    }

    pub fn with_tail(&self, tail: &[String]) -> &[Peer<'a>] {
        peers_at(&self.by_tail, tail)
    }

    /// The values that have the same path as `own` in `least` folders or more, each with that number.
    pub fn shared_folders(&mut self, own: &[String], least: usize) -> &[(&'a [String], usize)] {
        if !self.shared.contains_key(own) {
            let tails = self.with_value(own).iter().map(|peer| &peer.path[self.value.end..]);
            let mut tails = distinct(tails.filter(|it| it.first().is_some_and(|it| it != ID)));
            if tails.chunk_by(|a, b| a[0] == b[0]).count() < least {
                tails.clear();
            }
            let mut folders = HashMap::<&[String], HashSet<&String>>::new();
            for tail in tails {
                for peer in self.with_tail(tail) {
                    folders.entry(&peer.path[self.value.clone()]).or_default().insert(&tail[0]);
                }
            }
            let counts = folders.into_iter().map(|(value, folders)| (value, folders.len()));
            self.shared.insert(own.to_vec(), counts.filter(|(_, count)| *count >= least).collect());
        }
        &self.shared[own]
    }
}

fn peers_at<'m, 'a>(
    map: &'m HashMap<&'a [String], Vec<Peer<'a>>>,
    key: &[String],
) -> &'m [Peer<'a>] {
    map.get(key).map_or(&[], Vec::as_slice)
}
