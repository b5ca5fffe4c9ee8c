//! The configuration file, parsed into types that are then trusted.

mod alerts;
mod check;
mod preset;
mod sections;
mod source;
mod upstream;
mod values;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bartizan_detect::Detector;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::Spanned;

pub use alerts::{Alerts, Email, Retention};
pub(crate) use preset::Preset;
pub use sections::{Acme, Ban, Certificate, Limits, ServerLimits, Timeouts};
pub(crate) use sections::{SiteLimits, SiteSection};
pub use source::ConfigError;
use source::Source;
pub use upstream::Upstream;
pub use values::{Address, Bytes, Dialect, List, LogFormat, Mode, Network, Period};
pub(crate) use values::{Method, Parsed, Sensitivity};

use crate::{Denial, Exclusion, RateLimit};

/// The whole file. Every key is optional.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: List<Address>,
    pub listen_tls: List<Address>,
    pub admin: Option<Address>,
    pub forward_auth: Option<Dialect>,
    pub mirror: bool,
    pub threads: Option<NonZeroUsize>,
    pub model: Option<PathBuf>,
    pub profile: Option<PathBuf>,
    /// Whether `serve` learns a profile from its traffic.
    pub learn: bool,
    pub data_dir: Option<PathBuf>,
    pub database: Option<String>,
    pub events: Retention,
    pub alerts: Alerts,
    /// Names by which the admin address is reached, besides `localhost` and bare addresses.
    #[serde(alias = "admin_host")]
    pub admin_hosts: List<String>,
    pub allow_backdoored: bool,
    pub log_format: LogFormat,
    pub trusted_proxies: List<Network>,
    pub client_header: Option<String>,
    pub certificate: Vec<Certificate>,
    pub acme: Option<Acme>,
    pub server_limits: ServerLimits,
    pub timeouts: Timeouts,
    pub ban: Option<Ban>,
    pub(crate) allow: List<Network>,
    watch: Option<IgnoredAny>,

    pub upstream: Option<Upstream>,
    pub(crate) mode: Mode,
    pub(crate) sensitivity: Sensitivity,
    pub(crate) https_only: bool,
    pub(crate) limits: SiteLimits,
    #[serde(alias = "preset")]
    pub(crate) presets: List<Preset>,
    pub(crate) exclude: Vec<Spanned<Exclusion>>,
    pub(crate) deny: Vec<Spanned<Denial>>,
    pub(crate) rate_limit: Vec<RateLimit>,
    pub(crate) site: Vec<Spanned<SiteSection>>,

    /// The exclusions in the database, each with the name of its site, or none for every site.
    #[serde(skip)]
    pub stored_exclusions: Vec<(Option<String>, Exclusion)>,
    #[serde(skip)]
    source: Source,
}

impl Config {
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

    /// The `[watch]` table, whose keys only the watcher knows.
    pub fn watch<T: DeserializeOwned>(&self) -> Result<Option<T>, ConfigError> {
        #[derive(Deserialize)]
        struct File<T> {
            watch: T,
        }
        self.watch.map(|_| self.source.read().map(|file: File<T>| file.watch)).transpose()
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

    fn anchor_paths(&mut self) {
        let folder = self.source.path.parent().unwrap_or(Path::new(""));
        let of_sites = self.site.iter_mut().filter_map(|site| site.get_mut().upstream.as_mut());
        let upstreams = of_sites.chain(&mut self.upstream).filter_map(|to| to.ca.as_mut());
        let certificates = self.certificate.iter_mut().flat_map(|c| [&mut c.cert, &mut c.key]);
        let acme = self.acme.iter_mut().filter_map(|acme| acme.ca.as_mut());
        let paths = upstreams.chain(certificates).chain(acme);
        let model = self.model.iter_mut().filter(|model| *model != Path::new(Detector::BUILT_IN));
        for path in paths.chain(model).chain(&mut self.profile).chain(&mut self.data_dir) {
            *path = folder.join(&path);
        }
        if let Some(file) = self.database.as_deref().and_then(sqlite_file) {
            self.database = Some(format!("sqlite:{}", folder.join(file).display()));
        }
    }
}

/// The file that a database's URL names, if it is SQLite's.
pub fn sqlite_file(url: &str) -> Option<&Path> {
    url.strip_prefix("sqlite://").or(url.strip_prefix("sqlite:")).map(Path::new)
}
