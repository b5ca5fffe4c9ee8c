use std::num::NonZeroUsize;
use std::sync::Arc;

use bartizan_config::{Address, Dialect, LogFormat};
use bartizan_policy::Mode;
use bartizan_proxy::Upstream;
use bartizan_server::{ProfileFile, Server, Setup};
use bartizan_values::{Network, parse};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Outcome;
use super::admin::PlaceArgs;
use super::model::{PolicyArgs, read_profile};

#[derive(clap::Args)]
pub struct Args {
    /// The application to protect, such as http://127.0.0.1:3000 or unix:/run/app.sock; repeat it for several instances
    #[arg(long, value_name = "URL", group = "role")]
    upstream: Vec<Upstream>,
    /// Answer 200 or 403 to this proxy's questions, in place of forwarding requests
    #[arg(long, value_name = "PROXY", group = "role")]
    #[arg(value_parser = one_of::<Dialect>(&["nginx", "traefik", "caddy", "envoy"]))]
    forward_auth: Option<Dialect>,
    /// Record the attacks in copies of requests, as nginx's `mirror` sends them
    #[arg(long, group = "role")]
    mirror: bool,
    #[command(flatten)]
    common: CommonArgs,
}

/// The flags that the demo has too.
#[derive(clap::Args)]
pub struct CommonArgs {
    /// Where clients connect; repeat it for several [default: 127.0.0.1:8480]
    #[arg(long, value_name = "ADDR", value_parser = parse::<Address>)]
    listen: Vec<Address>,
    /// Where the dashboard, metrics and health checks are served [default: 127.0.0.1:8481, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = parse::<Address>)]
    admin: Option<Address>,
    /// Block attacks on every site, or only record them [default: block]
    #[arg(long, value_parser = one_of::<Mode>(&["block", "monitor"]))]
    mode: Option<Mode>,
    /// Worker threads [default: one for each core, up to 8]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// An address or network whose X-Forwarded-For is believed; repeat it for several
    #[arg(long, value_name = "NETWORK", value_delimiter = ',', value_parser = parse::<Network>)]
    trusted_proxy: Vec<Network>,
    /// The form of the log on standard error [default: text]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<LogFormat>(&["text", "json"]))]
    log_format: Option<LogFormat>,
    /// Learn a profile from live traffic, in place of a stored file too [default: unless a file is in force]
    #[arg(long, conflicts_with = "profile")]
    learn: bool,
    /// Serve with a model even though its audit found a backdoor
    #[arg(long)]
    allow_backdoored: bool,
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let setup = args.setup()?;
    let data_dir = setup.config.data_dir();
    let server = Server::start(setup, &[], bartizan_dashboard::new)?;
    tracing::info!(
        "data in {0}; to sign in, run: bartizan dashboard --data-dir {0}",
        data_dir.display()
    );
    server.run(|| args.setup());
    Ok(Outcome::NothingFound)
}

impl Args {
    /// Reads the configuration and the model afresh, and lays the flags over them.
    pub fn setup(&self) -> anyhow::Result<Setup> {
        let mut setup = self.common.setup()?;
        let config = &mut setup.config;
        if !self.upstream.is_empty() || self.forward_auth.is_some() || self.mirror {
            (config.forward_auth, config.mirror) = (self.forward_auth, self.mirror);
            config.upstream = self.upstream.iter().cloned().collect();
        }
        if config.mirror {
            config.force_mode(Mode::Monitor);
        }
        Ok(setup)
    }
}

impl CommonArgs {
    pub fn setup(&self) -> anyhow::Result<Setup> {
        let mut config = self.policy.config()?;
        if !self.listen.is_empty() {
            config.listen = self.listen.iter().copied().collect();
        }
        if !self.trusted_proxy.is_empty() {
            config.trusted_proxies = self.trusted_proxy.iter().copied().collect();
        }
        if let Some(mode) = self.mode {
            config.force_mode(mode);
        }
        config.admin = self.admin.or(config.admin);
        config.threads = self.threads.or(config.threads);
        config.log_format = self.log_format.unwrap_or(config.log_format);
        config.learn = self.learn.then_some(true).or(config.learn);
        config.allow_backdoored |= self.allow_backdoored;
        config.model = self.policy.model.model.clone().or(config.model.take());
        self.place.lay_over(&mut config);
        let profile = self.policy.profile(&config).map(|it| read_profile(it, ProfileFile::load));
        Ok(Setup {
            detector: self.policy.detector(&config)?,
            profile: profile.transpose()?.map(Arc::new),
            config,
        })
    }
}

/// Lists a setting's words in the help and the completions.
fn one_of<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| parse::<T>(&word))
}
