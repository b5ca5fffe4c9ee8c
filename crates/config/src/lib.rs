//! The TOML file, read once into the settings of the other crates.
//!
//! Every error names its line and how to mend it, and never quotes a secret.

#![warn(missing_docs)]

mod check;
mod forwarding;
mod preset;
mod rule_files;
mod server;
mod site;
mod source;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bartizan_detect::Detector;
use bartizan_policy::{
    Ban, Checks, ChecksTable, Clients, Denial, Exclusion, Limits, Mode, RateLimit, Rule,
    Sensitivity, Site,
};
use bartizan_proxy::{Acme, Certificate, Timeouts, Upstream};
use bartizan_store::{Retention, sqlite_file};
use bartizan_values::{List, Network};
use serde::Deserialize;
use toml::Spanned;

pub use forwarding::Forwarding;
use forwarding::ProxySection;
pub use preset::Preset;
pub use rule_files::{RuleFiles, RuleSources, Stamp};
pub use server::{AccessLogFormat, Address, Dialect, LogFormat, ServerLimits};
use site::{SiteLimits, SiteSection};
pub use source::ConfigError;
use source::Source;

/// The whole file. Every key is optional.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Addresses for plain HTTP.
    pub listen: List<Address>,
    /// Addresses for HTTPS.
    pub listen_tls: List<Address>,
    /// The address of the dashboard, metrics and health checks.
    pub admin: Option<Address>,
    /// The proxy whose questions are answered, in place of forwarding requests.
    pub forward_auth: Option<Dialect>,
    /// Whether requests are only copies, whose attacks are recorded.
    pub mirror: bool,
    /// Worker threads.
    pub threads: Option<NonZeroUsize>,
    /// A model file, in place of the built-in model.
    pub model: Option<PathBuf>,
    /// A profile file.
    pub profile: Option<PathBuf>,
    /// Whether `serve` learns a profile from its traffic. By default it does, unless a profile
    /// from a file is in force.
    pub learn: Option<bool>,
    /// See [`Config::data_dir`].
    pub data_dir: Option<PathBuf>,
    /// A URL, in place of SQLite in the data directory.
    pub database: Option<String>,
    /// How long events are kept.
    pub events: Retention,
    /// Where alerts go.
    pub alerts: bartizan_alerts::Settings,
    /// Names by which the admin address is reached, besides `localhost` and bare addresses.
    #[serde(alias = "admin_host")]
    pub admin_hosts: List<String>,
    /// Whether a model may serve although its audit found a backdoor.
    pub allow_backdoored: bool,
    /// The form of the log.
    pub log_format: LogFormat,
    /// Proxies that may name the client.
    pub trusted_proxies: List<Network>,
    /// The header in which they do, in place of `X-Forwarded-For`.
    pub client_header: Option<String>,
    /// Whether trusted proxies open each connection with a header of the PROXY protocol.
    pub proxy_protocol: bool,
    /// A file with a line for every request, or `-` for standard output.
    pub access_log: Option<PathBuf>,
    /// The form of those lines.
    pub access_log_format: AccessLogFormat,
    /// Certificates from files.
    pub certificate: Vec<Certificate>,
    /// Certificates from an ACME authority.
    #[serde(deserialize_with = "server::acme")]
    pub acme: Option<Acme>,
    /// What all requests together may use.
    pub server_limits: ServerLimits,
    /// How long to wait for clients and applications.
    #[serde(deserialize_with = "server::timeouts")]
    pub timeouts: Timeouts,
    /// When an attacker is banned.
    pub ban: Option<Ban>,
    allow: Clients,
    /// Files and folders of virtual patches.
    pub rules: List<PathBuf>,
    /// Those whose patches only record what they would block.
    monitored_rules: List<PathBuf>,
    /// MaxMind databases.
    geoip: List<PathBuf>,
    /// The pages to watch and shield.
    pub watch: Option<bartizan_watch::Settings>,

    /// The application of every site that names none.
    #[serde(alias = "upstreams")]
    pub upstream: List<Upstream>,
    proxy: ProxySection,
    mode: Mode,
    sensitivity: Sensitivity,
    behaviour: ChecksTable,
    https_only: bool,
    limits: SiteLimits,
    #[serde(alias = "preset")]
    presets: List<Preset>,
    exclude: Vec<Spanned<Exclusion>>,
    deny: Vec<Spanned<Denial>>,
    rate_limit: Vec<Spanned<RateLimit>>,
    site: Vec<Spanned<SiteSection>>,

    /// What its [`rule_sources`](Self::rule_sources) hold, once they are read.
    #[serde(skip)]
    pub rule_files: RuleFiles,
    #[serde(skip)]
    source: Source,
}

impl Config {
    /// Reads and checks a file.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::from_source(Source::load(path)?)
    }

    /// `path` names the file in errors, and relative paths start from its folder.
    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        Self::from_source(Source { path: path.to_owned(), text: text.to_owned() })
    }

    fn from_source(source: Source) -> Result<Self, ConfigError> {
        let mut config: Self = source.read()?;
        config.source = source;
        config.check()?;
        config.anchor_paths();
        Ok(config)
    }

    /// The sites and rules, each site with what it inherits from the top of the file.
    pub fn policy(&self) -> bartizan_policy::Settings {
        let rest = SiteSection::default();
        let sections = [&rest].into_iter().chain(self.site.iter().map(Spanned::get_ref));
        let sites = sections.enumerate().map(|(index, own)| self.site_settings(index, own));
        let patches = self.rule_files.patches().cloned();
        bartizan_policy::Settings {
            sites: sites.collect(),
            allow: self.allow.clone(),
            rules: rules(&self.source, "", &self.deny, &self.rate_limit).chain(patches).collect(),
            client_data: self.rule_files.client_data.clone(),
        }
    }

    /// The files that its rules refer to.
    pub fn rule_sources(&self) -> RuleSources {
        let patches = [(&self.rules, Mode::Block), (&self.monitored_rules, Mode::Monitor)];
        let patches = patches
            .into_iter()
            .flat_map(|(all, mode)| all.iter().map(move |it| (it.clone(), mode)));
        let mut sources = RuleSources {
            databases: self.geoip.to_vec(),
            patches: patches.collect(),
            ..RuleSources::default()
        };
        let of_sites = self
            .site
            .iter()
            .map(Spanned::get_ref)
            .map(|it| (&it.exclude, &it.deny, &it.rate_limit));
        let named = of_sites.chain([(&self.exclude, &self.deny, &self.rate_limit)]).flat_map(
            |(exclude, deny, limit)| {
                let rules = deny
                    .iter()
                    .map(|it| &it.get_ref().0)
                    .chain(limit.iter().map(|it| &it.get_ref().0));
                exclude
                    .iter()
                    .flat_map(|it| it.get_ref().clients())
                    .chain(rules.flat_map(Rule::clients))
            },
        );
        for clients in named.chain([&self.allow]) {
            sources
                .lists
                .extend(clients.lists.iter().map(|it| (it.clone(), self.source.folder().join(it))));
            sources.needs_countries |= !clients.countries.is_empty();
            sources.needs_systems |= !clients.systems.is_empty();
        }
        sources
    }

    /// One for each site of the [policy](Self::policy), in the same order.
    pub fn forwarding(&self) -> impl Iterator<Item = Forwarding<'_>> {
        let own = self.site.iter().map(Spanned::get_ref).map(|own| {
            let upstreams = if own.upstream.is_empty() { &self.upstream } else { &own.upstream };
            let host = own.hosts.iter().map(|host| &*host.0).find(|host| !host.starts_with('*'));
            own.proxy.over(&self.proxy, upstreams, host, own.https_only.unwrap_or(self.https_only))
        });
        [self.proxy.over(&self.proxy, &self.upstream, None, self.https_only)].into_iter().chain(own)
    }

    /// The configured data directory, or else the platform's usual one.
    pub fn data_dir(&self) -> PathBuf {
        let usual = || dirs::data_local_dir().unwrap_or_else(|| "/var/lib".into()).join("bartizan");
        self.data_dir.clone().unwrap_or_else(usual)
    }

    /// Puts every site in one mode, as `--mode` does.
    pub fn force_mode(&mut self, mode: Mode) {
        self.mode = mode;
        self.site.iter_mut().for_each(|site| site.get_mut().mode = None);
    }

    fn site_settings(&self, index: usize, own: &SiteSection) -> Site {
        let (name, path) = (own.name(), own.path());
        let presets = self.presets.iter().chain(own.presets.iter());
        let preset = presets.flat_map(|preset| {
            let moved = preset.exclusions().iter().map(|rule| rule.under(&path));
            moved.map(move |rule| rule.written_in(preset.origin()))
        });
        let written = self.exclude.iter().chain(&own.exclude);
        let written = written.map(|table| {
            let mut rule = table.get_ref().clone();
            rule.text = self.source.table_at(table.span()).into();
            rule.written_in(self.source.place_of(table.span().start))
        });
        Site {
            index,
            hosts: own.hosts.to_vec(),
            mode: own.mode.unwrap_or(self.mode),
            sensitivity: own.sensitivity.unwrap_or(self.sensitivity),
            behaviour: own.behaviour.over(self.behaviour.over(Checks::default())),
            limits: own.limits.over(self.limits.over(Limits::default())),
            exclusions: written.chain(preset).collect(),
            stored_exclusions: Vec::new(),
            rules: rules(&self.source, &name, &own.deny, &own.rate_limit).collect(),
            name: name.into(),
            path,
        }
    }

    fn anchor_paths(&mut self) {
        let folder = self.source.folder();
        let rule_files = [&mut self.rules, &mut self.monitored_rules, &mut self.geoip]
            .into_iter()
            .flat_map(|paths| paths.iter_mut());
        let of_sites =
            self.site.iter_mut().map(Spanned::get_mut).map(|it| (&mut it.upstream, &mut it.proxy));
        let upstreams = of_sites.chain([(&mut self.upstream, &mut self.proxy)]).flat_map(
            |(upstreams, proxy)| {
                let files =
                    upstreams.iter_mut().flat_map(|to| to.ca.iter_mut().chain(&mut to.socket));
                files.chain(&mut proxy.block_page)
            },
        );
        let access_log = self.access_log.iter_mut().filter(|path| *path != Path::new("-"));
        let certificates = self.certificate.iter_mut().flat_map(|c| [&mut c.cert, &mut c.key]);
        let acme = self.acme.iter_mut().filter_map(|acme| acme.ca.as_mut());
        let paths = upstreams.chain(certificates).chain(acme).chain(access_log).chain(rule_files);
        let model = self.model.iter_mut().filter(|model| *model != Path::new(Detector::BUILT_IN));
        for path in paths.chain(model).chain(&mut self.profile).chain(&mut self.data_dir) {
            *path = folder.join(&path);
        }
        if let Some(file) = self.database.as_deref().and_then(sqlite_file) {
            self.database = Some(format!("sqlite:{}", folder.join(file).display()));
        }
    }
}

/// `site` is empty for those at the top of the file.
fn rules(
    source: &Source,
    site: &str,
    deny: &[Spanned<Denial>],
    limits: &[Spanned<RateLimit>],
) -> impl Iterator<Item = Arc<Rule>> {
    let denials = deny.iter().map(|denial| (denial.get_ref().0.clone(), denial.span()));
    let limits = limits.iter().map(|limit| (limit.get_ref().counted_for(site), limit.span()));
    denials.chain(limits).map(|(mut rule, span)| {
        rule.text = source.table_at(span).into();
        Arc::new(rule)
    })
}
