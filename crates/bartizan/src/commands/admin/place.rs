use std::path::PathBuf;

use anyhow::Context;
use bartizan_config::Config;
use bartizan_event::Event;
use bartizan_server::deployment::Deployment;
use bartizan_store::Store;

const HEADING: &str = "Where the data is";

/// The flags that say where data is kept.
#[derive(clap::Args)]
pub struct PlaceArgs {
    /// Where events, the admin token and certificates are kept [default: the user's data directory]
    #[arg(long, value_name = "DIR", global = true, help_heading = HEADING)]
    data_dir: Option<PathBuf>,
    /// postgres://USER:PASSWORD@HOST/NAME, in place of SQLite in the data directory
    #[arg(long, value_name = "URL", global = true, help_heading = HEADING)]
    database: Option<String>,
}

/// The flags that lead to what a `serve` with the same ones has stored.
#[derive(clap::Args)]
pub struct StoreArgs {
    /// The TOML file that `serve` has; flags win over it
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING)]
    config: Option<PathBuf>,
    #[command(flatten)]
    place: PlaceArgs,
}

impl PlaceArgs {
    pub fn lay_over(&self, config: &mut Config) {
        config.data_dir = self.data_dir.clone().or(config.data_dir.take());
        config.database = self.database.clone().or(config.database.take());
    }
}

impl StoreArgs {
    pub fn config(&self) -> anyhow::Result<Config> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        self.place.lay_over(&mut config);
        Ok(config)
    }

    pub fn open(&self) -> anyhow::Result<Store> {
        let config = self.config()?;
        Ok(Store::existing(config.database.as_deref(), &config.data_dir())?)
    }

    /// With the files that its rules refer to.
    pub fn config_with_rules(&self) -> anyhow::Result<Config> {
        let mut config = self.config()?;
        config.rule_files = config.rule_sources().read()?;
        Ok(config)
    }

    /// What the latest `serve` had, flags included, or else what these flags give.
    pub async fn deployment(&self, store: &Store) -> anyhow::Result<Deployment> {
        let served = store.deployment().await?;
        served.map_or_else(|| Ok(Deployment::of(&self.config_with_rules()?)), Ok)
    }

    /// What `serve` would have after a reload, if a file is given.
    pub fn next_deployment(&self) -> anyhow::Result<Option<Deployment>> {
        self.config.as_ref().map(|_| Ok(Deployment::of(&self.config_with_rules()?))).transpose()
    }
}

pub async fn event(store: &Store, id: &str) -> anyhow::Result<Event> {
    store.event_in(id).await?.with_context(|| format!("no stored event has the id {id:?}"))
}
