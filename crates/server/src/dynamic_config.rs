//! What the database lays over the configuration: exclusions, models, the profile, modes, bans,
//! allowed clients and the key of passes.

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use bartizan_config::Config;
use bartizan_detect::Detector;
use bartizan_event::Time;
use bartizan_policy::{Mode, Policy, SiteExclusion};
use bartizan_store::{ModelName, Store, Topic};
use bartizan_values::{Network, parse};
use tracing::{info, warn};

use crate::profiles::StoredProfiles;
use crate::settings::{Settings, longest_head};
use crate::shadow::Shadow;
use crate::state::State;
use crate::{Error, Setup, exclusions, models};

#[derive(Clone, Default)]
pub struct DynamicConfig {
    exclusions: Vec<SiteExclusion>,
    promoted: Option<Loaded>,
    candidate: Option<Loaded>,
    pub profiles: StoredProfiles,
    bans: Arc<[(IpAddr, Instant)]>,
    /// `None` until they are first read.
    lifts: Option<Arc<HashSet<(IpAddr, Time)>>>,
    overrides: StoredOverrides,
}

/// The sites' modes and the allowed clients, as the operator has set them in the database.
#[derive(Clone, Default)]
pub struct StoredOverrides {
    modes: BTreeMap<String, Mode>,
    allowed: Vec<Network>,
}

impl StoredOverrides {
    /// As they are now.
    pub async fn read(store: &Store) -> Result<Self, Error> {
        let allowed = store.allowed().await?.iter().map(|it| it.client.network()).collect();
        Ok(Self { modes: store.modes().await?, allowed })
    }

    /// The configuration's policy, with these laid over it.
    pub fn over(&self, config: &Config) -> bartizan_policy::Settings {
        let mut policy = config.policy();
        for site in policy.sites.iter_mut().filter(|_| !config.mirror) {
            site.mode = self.modes.get(&*site.name).copied().unwrap_or(site.mode);
        }
        policy.allow = policy.allow.with(&self.allowed);
        policy
    }
}

#[derive(Clone)]
struct Loaded {
    name: ModelName,
    detector: Arc<Detector>,
}

impl DynamicConfig {
    pub fn has_promoted(&self) -> bool {
        self.promoted.is_some()
    }

    /// Reads the topics again. Bans take effect here, since they are no part of the settings.
    pub async fn updated(mut self, topics: &[Topic], state: &State) -> Result<Self, Error> {
        let State { store, access, passes, drift, learner, .. } = state;
        if topics.contains(&Topic::EXCLUSIONS) {
            self.exclusions = exclusions::load(store, |problem| warn!("{problem}")).await?;
        }
        if topics.contains(&Topic::MODELS) {
            let promoted = self.load(store.promoted().await?, store).await?;
            let candidate = self.load(store.trial().await?.map(|it| it.model), store).await?;
            (self.promoted, self.candidate) = (promoted, candidate);
        }
        if topics.contains(&Topic::PROFILE) || topics.contains(&Topic::ENFORCEMENT) {
            self.profiles = self.profiles.updated(topics, store, drift, learner).await?;
        }
        if topics.contains(&Topic::OVERRIDES) {
            self.overrides = StoredOverrides::read(store).await?;
        }
        if topics.contains(&Topic::BANS) {
            self.update_holds(state).await?;
            let bans = store.bans().await?.into_iter();
            let bans =
                Vec::from_iter(bans.map(|(it, end)| (it, Instant::now() + end.since(Time::now()))));
            access.replace_bans(&self.bans, &bans);
            self.bans = bans.into();
            // A database that cannot be written to must not keep the rest from taking effect.
            match store.shared_key("pass", &passes.own_key).await {
                Ok(key) => passes.set_key(&key),
                Err(error) => warn!("passes are valid in this process alone for now: {error}"),
            }
        }
        Ok(self)
    }

    /// Logs what has changed about the models. Call it once that is in force.
    pub fn announce(&self, before: &Self) {
        let is_new = |new: &&Loaded, old: &Option<Loaded>| {
            old.as_ref().is_none_or(|old| old.name != new.name)
        };
        if let Some(new) = self.promoted.as_ref().filter(|new| is_new(new, &before.promoted)) {
            info!("the promoted model {} is in force", new.name);
            models::warnings(&new.detector).for_each(|warning| warn!("{warning}"));
        } else if self.promoted.is_none() && before.promoted.is_some() {
            info!("the configured model is in force again");
        }
        if let Some(new) = self.candidate.as_ref().filter(|new| is_new(new, &before.candidate)) {
            info!("the model {} runs in shadow", new.name);
        }
    }

    /// A promoted model and a stored profile win over the configured ones.
    pub fn applied(&self, mut settings: Settings, setup: &Setup, state: &State) -> Settings {
        let policy = |model: &Arc<Detector>| {
            Policy::configured(
                Arc::clone(model),
                self.overrides.over(&setup.config).with_stored(&self.exclusions),
            )
        };
        let active = self.promoted.as_ref().map_or(&setup.detector, |model| &model.detector);
        let shadow = self.candidate.as_ref().map(|Loaded { name, detector }| {
            // They have no profile, since an anomaly would hide the models' difference.
            let policies = [active, detector].map(policy);
            Shadow::start(&name.id, policies, &state.recorder)
        });
        let shadow = shadow.transpose().unwrap_or_else(|error| {
            warn!("cannot run the candidate model: {error}");
            None
        });
        let by_default = self.profiles.learns_by_default(setup.profile.is_some());
        settings.learns = setup.config.learn.unwrap_or(by_default);
        let profile =
            self.profiles.profile.as_ref().or(setup.profile.as_ref().map(|it| &it.profile));
        let active = policy(active).with_cache_of(&settings.policy);
        settings.policy = Arc::new(active.with_profile(profile.cloned()));
        settings.limits.head = longest_head(&settings.policy);
        settings.shadow = shadow.map(Arc::new);
        settings
    }

    /// Takes up the stored holds at the start, and later ends those that the operator lifts.
    async fn update_holds(&mut self, State { store, tracker, .. }: &State) -> Result<(), Error> {
        let lifts = HashSet::from_iter(store.lifts().await?);
        match &self.lifts {
            Some(known) => lifts.difference(known).for_each(|&(client, _)| tracker.release(client)),
            None => {
                for hold in store.holds().await? {
                    if let Ok(cause) = parse(&hold.cause) {
                        tracker.resume(hold.client, cause, hold.until);
                    }
                }
            }
        }
        self.lifts = Some(lifts.into());
        Ok(())
    }

    /// `None` too for a model that this release cannot read.
    async fn load(&self, name: Option<ModelName>, store: &Store) -> Result<Option<Loaded>, Error> {
        let Some(name) = name else { return Ok(None) };
        let mut known = self.promoted.iter().chain(&self.candidate);
        if let Some(known) = known.find(|known| known.name == name) {
            return Ok(Some(known.clone()));
        }
        let detector = models::read(&store.model_file(&name.id).await?)
            .inspect_err(|error| warn!("cannot use {name}: {error}"));
        Ok(detector.ok().map(|detector| Loaded { name, detector: Arc::new(detector) }))
    }
}
