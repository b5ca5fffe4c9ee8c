//! A `[[site]]` table.

use bartizan_policy::{
    ChecksTable, Denial, Exclusion, HostPattern, Limits, Mode, RateLimit, RoutePattern, Sensitivity,
};
use bartizan_proxy::Upstream;
use bartizan_values::{Bytes, List};
use serde::Deserialize;
use toml::Spanned;

use crate::forwarding::ProxySection;
use crate::preset::Preset;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SiteSection {
    name: Option<String>,
    #[serde(alias = "host")]
    pub hosts: List<HostPattern>,
    pub path: Option<SitePath>,
    #[serde(alias = "upstreams")]
    pub upstream: List<Upstream>,
    pub proxy: ProxySection,
    pub mode: Option<Mode>,
    pub sensitivity: Option<Sensitivity>,
    pub behaviour: ChecksTable,
    pub https_only: Option<bool>,
    pub limits: SiteLimits,
    #[serde(alias = "preset")]
    pub presets: List<Preset>,
    pub exclude: Vec<Spanned<Exclusion>>,
    pub deny: Vec<Spanned<Denial>>,
    pub rate_limit: Vec<Spanned<RateLimit>>,
}

impl SiteSection {
    pub fn name(&self) -> String {
        let host = self.hosts.first().map_or("", |host| &host.0);
        match (&self.name, &self.path) {
            (Some(name), _) => name.clone(),
            (None, Some(path)) => format!("{host}{}", path.text),
            (None, None) if host.is_empty() => "default".to_owned(),
            (None, None) => host.to_owned(),
        }
    }

    pub fn path(&self) -> RoutePattern {
        self.path.as_ref().map(|path| path.pattern.clone()).unwrap_or_default()
    }

    /// The empty name stands for any host.
    pub fn host_names(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().map(|host| host.0.as_str()).chain(self.hosts.is_empty().then_some(""))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SitePath {
    text: String,
    pattern: RoutePattern,
}

impl TryFrom<String> for SitePath {
    type Error = <RoutePattern as TryFrom<String>>::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { pattern: text.clone().try_into()?, text })
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SiteLimits {
    head: Option<Bytes>,
    body: Option<Bytes>,
    decompressed: Option<Bytes>,
    nesting: Option<usize>,
    work: Option<u32>,
}

impl SiteLimits {
    pub fn over(&self, mut limits: Limits) -> Limits {
        let set = |limit: &mut u64, own: Option<Bytes>| *limit = own.map_or(*limit, |own| own.0);
        set(&mut limits.head, self.head);
        set(&mut limits.body, self.body);
        set(&mut limits.extraction.decompressed_bytes, self.decompressed);
        limits.extraction.nesting = self.nesting.unwrap_or(limits.extraction.nesting);
        limits.extraction.work = self.work.unwrap_or(limits.extraction.work);
        limits
    }
}
