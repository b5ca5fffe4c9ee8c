//! Tests of a request's headers, cookies, parameters and files.

use std::borrow::Cow;
use std::ops::{BitOr, RangeInclusive};

use bartizan_detect::Detector;
use bartizan_request::is_same_header;
use bartizan_request::target::split_query;
use percent_encoding::percent_decode;

use super::Tree;
use super::value::{Predicate, Text, Transform, ValueTest};
use crate::RequestHead;
use crate::bias::Bias;

/// A set of a request's parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Zones(u16);

impl Zones {
    pub const METHOD: Self = Self(1);
    /// Percent-decoded once.
    pub const PATH: Self = Self(1 << 1);
    /// The path and the query, as they were sent.
    pub const TARGET: Self = Self(1 << 2);
    pub const HEADERS: Self = Self(1 << 3);
    pub const HEADER_NAMES: Self = Self(1 << 4);
    pub const COOKIES: Self = Self(1 << 5);
    pub const COOKIE_NAMES: Self = Self(1 << 6);
    pub const QUERY: Self = Self(1 << 7);
    pub const QUERY_NAMES: Self = Self(1 << 8);
    pub const BODY: Self = Self(1 << 9);
    /// The body's parameters under CrowdSec's names, where JSON's `a[0].b` is `json.a.0.b`.
    pub const BODY_ARGS: Self = Self(1 << 10);
    pub const BODY_ARG_NAMES: Self = Self(1 << 11);
    pub const FILE_NAMES: Self = Self(1 << 12);
    /// The names of the fields that hold files.
    pub const FILE_FIELDS: Self = Self(1 << 13);
    pub const RAW_BODY: Self = Self(1 << 14);

    /// All from [`QUERY`](Self::QUERY) on. The inspection reads those.
    const STREAMED: Self = Self(!0 << 7);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Zones {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FieldTest {
    pub zones: Zones,
    pub name: Name,
    pub transforms: Vec<Transform>,
    pub check: Check,
    pub bias: Bias,
}

/// Which fields of its zones a test is about.
#[derive(Clone, Debug)]
pub(crate) enum Name {
    Any,
    /// A header's, in lower case.
    Header(String),
    /// A parameter's or a cookie's.
    Parameter(String),
    /// The text before a `*`, and the text after it.
    Wildcard(String, String),
    Matching(Text),
}

#[derive(Clone, Debug)]
pub(crate) enum Check {
    Value(ValueTest),
    Count(RangeInclusive<u32>),
}

/// What a test has seen of a request.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    /// Fields that every application takes for the one that the test names.
    sure: u32,
    /// Fields that some application does.
    possible: u32,
    /// Those of the latter whose value passed.
    pub passing: u32,
}

/// One field on its way to a test.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a> {
    pub zone: Zones,
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// False for a reading that only some servers have.
    pub is_sure: bool,
}

impl<'a> Seen<'a> {
    pub fn new(zone: Zones, name: &'a [u8], value: &'a [u8]) -> Self {
        Self { zone, name, value, is_sure: true }
    }
}

impl FieldTest {
    /// Its own zones, and those whose fields an application might prefer, as PHP's `$_REQUEST` does.
    pub fn heeds(&self) -> Zones {
        let parameters = Zones::QUERY | Zones::BODY;
        match self.bias == Bias::Surely && self.zones.meets(parameters) {
            true => self.zones | parameters | Zones::COOKIES,
            false => self.zones,
        }
    }

    /// Whether it fails unless a parameter, a file or the body passes it.
    pub fn needs_streamed_value(&self) -> bool {
        self.bias == Bias::Possibly
            && matches!(self.check, Check::Value(_))
            && self.zones.meets(Zones::STREAMED)
    }

    /// No shorter value can change its outcome.
    pub fn shortest(&self) -> usize {
        match &self.check {
            Check::Value(Tree::Leaf(Predicate::Text(text)))
                if self.bias == Bias::Possibly
                    && self.transforms.iter().all(|it| it.keeps_words()) =>
            {
                text.shortest
            }
            _ => 0,
        }
    }

    pub fn wants_absence(&self) -> bool {
        self.bias == Bias::Surely && matches!(&self.check, Check::Count(range) if *range.end() == 0)
    }

    /// Whether a piece of a long body can be tested in place of the whole.
    pub fn is_search(&self) -> bool {
        matches!(&self.check, Check::Value(Tree::Leaf(Predicate::Text(text))) if text.is_search)
            && !self.transforms.contains(&Transform::Length)
    }

    pub fn tally_head(&self, head: &RequestHead<'_>) -> Tally {
        let (mut tally, zones) = (Tally::default(), self.heeds());
        let mut see = |seen: Seen<'_>| {
            if zones.meets(seen.zone) {
                self.see(seen, &mut tally, head.detector);
            }
        };
        if zones.meets(Zones::METHOD | Zones::TARGET) {
            see(Seen::new(Zones::METHOD, b"", head.method.as_bytes()));
            see(Seen::new(Zones::TARGET, b"", head.target));
        }
        if zones.meets(Zones::PATH) {
            let path: Cow<'_, [u8]> = percent_decode(split_query(head.target).0).into();
            see(Seen::new(Zones::PATH, b"", &path));
            // `/a//b` must not get past a rule for `/a/b`. A negated test would misfire, though.
            if !matches!(self.check, Check::Value(Tree::Not(_))) {
                let others = head.resolved_paths().iter().filter(|other| ***other != *path);
                others.for_each(|other| see(Seen::new(Zones::PATH, b"", other)));
            }
        }
        if zones.meets(Zones::HEADERS | Zones::HEADER_NAMES) {
            for (name, value) in head.headers().map(|(name, value)| (name.as_bytes(), value)) {
                if matches!(&self.name, Name::Header(own) if own.len() != name.len()) {
                    continue;
                }
                see(Seen::new(Zones::HEADERS, name, value));
                see(Seen::new(Zones::HEADER_NAMES, name, name));
            }
        }
        if zones.meets(Zones::COOKIES | Zones::COOKIE_NAMES) {
            for (name, value) in cookies(head) {
                see(Seen::new(Zones::COOKIE_NAMES, name, name));
                if self.name.recognises(name).is_some() {
                    see(Seen::new(Zones::COOKIES, name, &Cow::from(percent_decode(value))));
                }
            }
        }
        // Some servers cut the target at a `#`, and some do not.
        if zones.meets(Zones::QUERY)
            && let Some(end) = head.fragment_start()
        {
            for (name, value) in form_urlencoded::parse(split_query(&head.target[..end]).1) {
                see(Seen {
                    is_sure: false,
                    ..Seen::new(Zones::QUERY, name.as_bytes(), value.as_bytes())
                });
            }
            tally.possible += u32::from(self.bias == Bias::Surely);
        }
        tally
    }

    /// `seen` is from a zone that it [heeds](Self::heeds).
    pub fn see(&self, seen: Seen<'_>, tally: &mut Tally, detector: &Detector) {
        let Some(is_same) = self.name.recognises(seen.name) else { return };
        let is_sure = is_same && seen.is_sure && self.zones.meets(seen.zone);
        tally.sure = tally.sure.saturating_add(is_sure.into());
        tally.possible = tally.possible.saturating_add(1);
        if let Check::Value(test) = &self.check {
            let value = self.transforms.iter().fold(seen.value.into(), |value, it| it.apply(value));
            tally.passing = tally.passing.saturating_add(test.admits(&value, detector).into());
        }
    }

    /// `None` while more of the request could change it.
    pub fn outcome(&self, tally: Tally, is_all_read: bool) -> Option<bool> {
        let Tally { sure, possible, passing } = tally;
        let (early, last) = match (&self.check, self.bias) {
            (Check::Value(_), Bias::Possibly) => ((passing > 0).then_some(true), false),
            (Check::Value(_), Bias::Surely) => {
                // Some applications join the values of a parameter that the query repeats.
                let is_repeated = self.zones == Zones::QUERY
                    && matches!(self.name, Name::Parameter(_))
                    && sure > 1;
                ((passing < possible).then_some(false), sure > 0 && !is_repeated)
            }
            (Check::Count(range), Bias::Possibly) => {
                ((sure > *range.end()).then_some(false), possible >= *range.start())
            }
            (Check::Count(range), Bias::Surely) => {
                ((possible > *range.end()).then_some(false), sure >= *range.start())
            }
        };
        early.or((is_all_read || !self.heeds().meets(Zones::STREAMED)).then_some(last))
    }
}

impl Name {
    /// `Some(true)` if every application reads `sent` as this name, and `Some(false)` if some do.
    fn recognises(&self, sent: &[u8]) -> Option<bool> {
        match self {
            Self::Any => Some(true),
            Self::Matching(text) => text.matches(sent).then_some(true),
            Self::Header(name) => is_same_header(sent, name.as_bytes())
                .then(|| sent.eq_ignore_ascii_case(name.as_bytes())),
            Self::Parameter(name) => is_alike(sent, name).then(|| sent == name.as_bytes()),
            Self::Wildcard(start, end) => {
                let rest = sent.get(start.len()..)?;
                let ends = [&sent[..start.len()], &rest[rest.len().checked_sub(end.len())?..]];
                let own = [start.as_bytes(), end.as_bytes()];
                ends.iter().zip(own).all(|(a, b)| a.eq_ignore_ascii_case(b)).then(|| ends == own)
            }
        }
    }
}

/// Whether some application reads the parameter `sent` as `name`, or as a part of it. ASP.NET
/// ignores case, PHP reads `rest.route` as `rest_route`, and Express `[a]` and `a[]` as `a`.
fn is_alike(sent: &[u8], name: &str) -> bool {
    let is_break = |byte: &u8| matches!(byte, b'.' | b'[' | b']' | b' ' | 0);
    let fold = |byte: &u8| if is_break(byte) { b'_' } else { byte.to_ascii_lowercase() };
    let sent = &sent[sent.iter().take_while(|byte| is_break(byte)).count()..];
    let name = name.trim_matches(['.', '[', ']', ' ']).as_bytes();
    sent.split_at_checked(name.len()).is_some_and(|(start, rest)| {
        start.iter().map(fold).eq(name.iter().map(fold)) && rest.first().is_none_or(is_break)
    })
}

fn cookies<'a>(head: &RequestHead<'a>) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let headers = head.headers().filter(|(name, _)| name.eq_ignore_ascii_case("cookie"));
    let pairs = headers.flat_map(|(_, header)| header.split(|&byte| byte == b';'));
    pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_at(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
        let value = value.get(1..).unwrap_or_default().trim_ascii();
        let unquoted = value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\""));
        (name.trim_ascii(), unquoted.unwrap_or(value))
    })
}

/// One test of one rule, on its way through a request.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub rule: u32,
    pub test: usize,
    pub tally: Tally,
    /// Copied from the test, so that most fields are passed over without a look at it.
    pub heeded: Zones,
    pub shortest: usize,
}

impl Progress {
    /// That of a test which waits for parameters, files or the body.
    pub fn open(rule: u32, at: usize, test: &FieldTest) -> Self {
        Self {
            rule,
            test: at,
            tally: Tally::default(),
            heeded: test.heeds(),
            shortest: test.shortest(),
        }
    }
}
