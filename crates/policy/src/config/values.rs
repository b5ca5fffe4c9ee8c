//! Single values, each with an error that shows how to write it.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use bartizan_detect::Detector;
use ipnet::IpNet;
use serde::Deserialize;
use serde::de::value::{self, I64Deserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Deserializer, SeqAccess, Visitor};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Block,
    Monitor,
}

/// The way in which a proxy describes the request that it asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Nginx,
    Traefik,
    Caddy,
    Envoy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Flags spell these as the file does.
macro_rules! parse_as_in_the_file {
    ($($kind:ty),*) => {$(
        impl FromStr for $kind {
            type Err = value::Error;

            fn from_str(text: &str) -> Result<Self, value::Error> {
                Self::deserialize(StrDeserializer::new(text))
            }
        }
    )*};
}
parse_as_in_the_file!(Mode, Dialect, LogFormat, Network, Address);

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sensitivity {
    Low,
    #[default]
    Normal,
    High,
}

impl Sensitivity {
    /// The score from which a span is an attack.
    pub fn floor(self) -> f32 {
        match self {
            Self::Low => 0.8,
            Self::Normal => Detector::THRESHOLD,
            Self::High => 0.25,
        }
    }
}

/// An address to listen on. A bare port is on loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Address(pub SocketAddr);

impl TryFrom<toml::Value> for Address {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let port = value.as_integer().map(|port| port.to_string());
        let text = port.as_deref().or(value.as_str()).unwrap_or_default();
        let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
        let on_loopback = port.map(|port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port));
        on_loopback.or_else(|_| text.parse()).map(Self).map_err(
            |_| "write an address as \"127.0.0.1:8480\", or as \"0.0.0.0:80\" for every interface",
        )
    }
}

/// An address or a CIDR range.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(IpNet);

impl Network {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let single = text.parse::<IpAddr>().map(|address| address.to_canonical().into());
        single.or_else(|_| text.parse()).map(Self).map_err(|_| {
            format!("{text:?} is no network: write \"203.0.113.7\", \"10.0.0.0/8\" or \"fd00::/8\"")
        })
    }
}

#[derive(Clone, Debug, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Method(pub String);

impl TryFrom<String> for Method {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let method = (is_word && !text.is_empty()).then(|| Self(text.to_ascii_uppercase()));
        method.ok_or("write one method as \"POST\" and several as [\"POST\", \"PUT\"]")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const RANGE: std::ops::RangeInclusive<Duration> =
            Duration::from_millis(1)..=Duration::from_secs(366 * 86_400);
        let text = String::deserialize(deserializer).unwrap_or_default();
        let period = humantime::parse_duration(&text).ok().filter(|period| RANGE.contains(period));
        period.map(Self).ok_or_else(|| {
            de::Error::custom("write a time as \"30s\", \"10m\" or \"1h\", from 1ms to a year")
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let size = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(count) => u64::try_from(count).ok(),
            other => other.as_str().and_then(|text| parse_size::parse_size(text).ok()),
        };
        size.map(Self).ok_or_else(|| de::Error::custom("write a size as \"10 MB\" or \"2 GiB\""))
    }
}

/// A value of another crate, read from its text.
#[derive(Clone, Debug)]
pub(crate) struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// One value, or an array of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

struct OneOrMany<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value in quotes, or an array of them")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(StrDeserializer::new(text))?])
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Vec<T>, E> {
        Ok(vec![T::deserialize(I64Deserializer::new(number))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        // Read as lists of their own, so that an error is placed on the item's line.
        let items = Vec::<List<T>>::deserialize(SeqAccessDeserializer::new(items))?;
        Ok(items.into_iter().flat_map(|item| item.0).collect())
    }
}
