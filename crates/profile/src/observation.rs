//! One request, reduced to what may be learned from it.

use std::net::IpAddr;
use std::ops::Range;

use bartizan_request::Place;
use bartizan_request::path::is_id;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::anomaly::Anomaly;
use crate::paper::Sample;
use crate::read::path::Path;
use crate::read::shape::{Shape, fingerprint};
use crate::read::{Head, name};

/// Later parameters of a request are not learned from.
const MOST_VALUES: usize = 2000;

/// What one request can teach: its route, its parameters' names, and the shapes of their values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    /// The site's answer. A request that it refused is not learned.
    pub status: Option<u16>,
    /// False if the source records no bodies, as an access log or forward-auth does not.
    pub shows_body: bool,
    pub(crate) client: Option<u64>,
    pub(crate) site: String,
    pub(crate) method: String,
    pub(crate) segments: Vec<Segment>,
    pub(crate) spelling: u8,
    pub(crate) is_leftover: bool,
    pub(crate) values: Vec<Value>,
    /// The values' names, end to end.
    pub(crate) names: Vec<u8>,
    pub(crate) flag: Option<Flag>,
    pub(crate) sample: Option<Sample>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    /// `None` for an identifier, and [`MASKED`] for what may be a secret.
    pub text: Option<String>,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Value {
    pub key: u64,
    pub in_body: bool,
    pub shape: Shape,
    name_start: u32,
    name_length: u8,
}

impl Value {
    /// Its place in [`Observation::names`].
    pub fn name_range(&self) -> Range<usize> {
        let start = self.name_start as usize;
        start..start + usize::from(self.name_length)
    }
}

/// The text of a segment that was not kept. No real segment is empty.
pub(crate) const MASKED: &str = "";

/// The classes of a [`Flag`] that holds an anomalous request back from learning, without and with a
/// release to explain it. Its field is a hash of the deviations.
const HELD: [&str; 2] = ["anomaly", "release"];

/// What the detector or the profile found in the request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Flag {
    pub field: String,
    pub class: String,
    pub text: u16,
}

impl Observation {
    /// Keeps an anomalous request from being learned. If it `is_of_release`, it is learned once the
    /// operator accepts that release, and so are the earlier requests that deviated in the same way.
    pub fn hold(&mut self, anomaly: &Anomaly, is_of_release: bool) {
        let causes = anomaly.deviations.iter().fold(0, |all, deviation| all ^ deviation.cause);
        let class = HELD[usize::from(is_of_release)].to_owned();
        self.flag = Some(Flag { field: format!("{causes:x}"), class, text: 0 });
    }

    /// Keeps it from being learned, because its client is challenged.
    pub fn hold_for_client(&mut self) {
        self.flag = Some(Flag { field: String::new(), class: HELD[0].to_owned(), text: 0 });
    }

    /// For a request that [is held](Self::hold), its deviations and whether a release explains them.
    pub(crate) fn held(&self) -> Option<(&str, bool)> {
        let flag = self.flag.as_ref().filter(|flag| HELD.contains(&&*flag.class))?;
        Some((&flag.field, flag.class == HELD[1]))
    }

    /// Whether the site answered with an error, so that it teaches nothing.
    pub fn is_refused(&self) -> bool {
        self.status.is_some_and(|status| status >= 400)
    }

    /// The [key](client_key) of its client, if that is known.
    pub fn client(&self) -> Option<u64> {
        self.client
    }

    pub(crate) fn name_of(&self, value: &Value) -> &[u8] {
        self.names.get(value.name_range()).unwrap_or_default()
    }

    /// About how much memory it takes.
    pub fn size(&self) -> usize {
        let text = |segment: &Segment| segment.text.as_ref().map_or(0, |text| text.len() + 16);
        size_of::<Self>()
            + 200
            + self.segments.iter().map(|one| size_of::<Segment>() + text(one)).sum::<usize>()
            + self.values.len() * size_of::<Value>()
            + self.names.len()
            + self.sample.as_ref().map_or(0, Sample::size)
    }

    pub(crate) fn shrink(&mut self) {
        self.values.shrink_to_fit();
        self.names.shrink_to_fit();
    }
}

/// An observation in a learner's sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub observation: Observation,
    pub copies: u32,
    /// Whether somebody labelled it an attack.
    pub is_attack: bool,
    /// A hash of the site, method and path, by which the sample is shared out.
    pub route: u64,
}

impl Sampled {
    pub fn new(observation: Observation, is_attack: bool) -> Self {
        let Observation { site, method, segments, .. } = &observation;
        let mut route = Xxh3Default::new();
        let segments = segments.iter().map(|segment| segment.text.as_deref().unwrap_or_default());
        for part in [site.as_str(), method].into_iter().chain(segments) {
            route.update(part.as_bytes());
            route.update(b"/");
        }
        route.update(&[is_attack.into(), observation.shows_body.into()]);
        // Anomalies have a share of their own, so that they crowd out nothing that is learned.
        route.update(if observation.held().is_some() { b"held" } else { b"" });
        Self { route: route.digest(), observation, copies: 1, is_attack }
    }
}

/// Identifies a client. An IPv6 client is its /64, since one subscriber has all of that.
pub fn client_key(address: IpAddr) -> u64 {
    match address.to_canonical() {
        IpAddr::V4(address) => xxh3_64(&address.octets()),
        IpAddr::V6(address) => xxh3_64(&address.octets()[..8]),
    }
}

/// What a live sample keeps of a client's key. It tells clients apart, and gives away no address,
/// since 65,536 of IPv4's share each.
pub(crate) fn short_key(key: u64) -> u64 {
    key & 0xffff
}

/// How much an [`Observer`] notes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Enough to learn without labels.
    Shapes,
    /// Also the features that an SVM is trained on.
    Features,
}

/// Builds an [`Observation`] as a request's parameters are extracted.
pub struct Observer {
    observation: Observation,
    buffer: Vec<u8>,
}

impl Observer {
    /// A known `client` counts once however much it sends. Only a hash of it is kept.
    pub fn new(head: Head<'_>, client: Option<IpAddr>, detail: Detail) -> Self {
        let path = Path::of(head.target);
        let segments = path.segments.iter().map(|segment| Segment {
            text: (!is_id(segment)).then(|| String::from_utf8_lossy(segment).into_owned()),
            shape: Shape::of(segment),
        });
        let observation = Observation {
            shows_body: true,
            client: client.map(client_key),
            site: head.site().into_owned(),
            method: head.handler().into_owned(),
            segments: segments.collect(),
            spelling: path.spelling,
            is_leftover: path.is_leftover(),
            sample: (detail == Detail::Features).then(Sample::default),
            ..Observation::default()
        };
        Self { observation, buffer: Vec::new() }
    }

    /// Takes what [`FieldSink::parameter`](bartizan_request::FieldSink::parameter) is given.
    pub fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        let Observation { values, names, sample, .. } = &mut self.observation;
        if values.len() == MOST_VALUES || name::is_tracking(place, name) {
            return;
        }
        let (name, in_body) = (name::normalise(name, &mut self.buffer), place == Place::Body);
        values.push(Value {
            key: name::key(in_body, name),
            in_body,
            shape: Shape::of(value),
            name_start: names.len() as u32,
            name_length: name.len() as u8,
        });
        names.extend_from_slice(name);
        if let Some(sample) = sample {
            sample.add(name, value);
        }
    }

    /// Notes that the detector stopped the request, which is then not learned as normal. `field` is
    /// a label such as `body:comment`.
    pub fn flag(&mut self, field: &str, class: &str, evidence: &str) {
        let field = String::from_utf8_lossy(name::normalise(field.as_bytes(), &mut self.buffer));
        let (class, text) = (class.to_owned(), fingerprint(evidence.as_bytes()));
        self.observation.flag = Some(Flag { field: field.into_owned(), class, text });
    }

    /// About how much memory it takes so far.
    pub fn size(&self) -> usize {
        self.observation.size()
    }

    /// What was observed.
    pub fn finish(self) -> Observation {
        self.observation
    }
}
