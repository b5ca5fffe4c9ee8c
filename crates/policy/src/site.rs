use std::sync::Arc;

use crate::config::{Limits, Mode, SiteSection, Upstream};
use crate::pattern::RoutePattern;
use crate::{Config, Denial, Exclusion, Flagged, RateLimit};

/// One site's settings, with what it inherits from the top of the file.
#[derive(Debug)]
pub struct Site {
    /// Its place in [`Policy::sites`](crate::Policy::sites).
    pub index: usize,
    pub name: Arc<str>,
    pub upstream: Option<Upstream>,
    pub mode: Mode,
    pub https_only: bool,
    pub limits: Limits,
    pub(crate) floor: f32,
    pub(crate) path: RoutePattern,
    /// The file's, and after them the stored ones.
    pub(crate) exclusions: Vec<Arc<Exclusion>>,
    exclusions_in_file: usize,
    pub(crate) denials: Vec<Denial>,
    pub(crate) rate_limits: Vec<RateLimit>,
}

impl Site {
    /// The first takes the requests that no other does. The rest are in the file's order.
    pub fn all(config: &Config) -> Vec<Self> {
        let rest = SiteSection::default();
        let sections = [&rest].into_iter().chain(config.site.iter().map(|it| it.get_ref()));
        sections.enumerate().map(|(index, section)| Self::new(index, section, config)).collect()
    }

    /// Whether the file, with its presets, now drops a past finding.
    pub fn file_excludes(&self, past: &Flagged<'_>) -> bool {
        self.exclusions[..self.exclusions_in_file].iter().any(|rule| rule.would_cover(past))
    }

    fn new(index: usize, own: &SiteSection, top: &Config) -> Self {
        let name = own.name();
        let path = own.path.as_ref().map(|path| path.pattern.clone()).unwrap_or_default();
        let presets = top.presets.iter().chain(own.presets.iter());
        let preset = presets.flat_map(|preset| preset.exclusions()).map(|rule| rule.under(&path));
        let written = top.exclude.iter().chain(&own.exclude).map(|rule| rule.get_ref().clone());
        let in_file = Vec::from_iter(written.chain(preset));
        let stored = top.stored_exclusions.iter();
        let stored = stored.filter(|(site, _)| site.as_ref().is_none_or(|site| *site == name));
        let stored = stored.map(|(_, rule)| rule.clone());
        let shared_limits = top.rate_limit.iter().map(|limit| limit.counted_for(""));
        let own_limits = own.rate_limit.iter().map(|limit| limit.counted_for(&name));
        Self {
            index,
            upstream: own.upstream.clone().or_else(|| top.upstream.clone()),
            mode: own.mode.unwrap_or(top.mode),
            https_only: own.https_only.unwrap_or(top.https_only),
            limits: own.limits.over(top.limits.over(Limits::default())),
            floor: own.sensitivity.unwrap_or(top.sensitivity).floor(),
            exclusions_in_file: in_file.len(),
            exclusions: in_file.into_iter().chain(stored).map(Arc::new).collect(),
            denials: top.deny.iter().chain(&own.deny).map(|rule| rule.get_ref().clone()).collect(),
            rate_limits: shared_limits.chain(own_limits).collect(),
            name: name.into(),
            path,
        }
    }

    pub(crate) fn is_stricter_than(&self, other: &Self) -> bool {
        (self.mode == Mode::Block, -self.floor) > (other.mode == Mode::Block, -other.floor)
    }
}
