//! What the database lays over the configuration: exclusions, models, the profile and bans.

use std::net::IpAddr;
use std::sync::Arc;

use bartizan_detect::{Audited, Detector};
use bartizan_ml::{ModelError, ModelFile};
use bartizan_policy::Exclusion;
use bartizan_store::{ModelName, Result, Time, Topic};

use crate::server::Shared;
use crate::settings::Settings;
use crate::shadow::Shadow;
use crate::{Setup, SetupError, profiles};

#[derive(Clone, Default)]
pub struct Steering {
    exclusions: Vec<(Option<String>, Exclusion)>,
    promoted: Option<Loaded>,
    candidate: Option<Loaded>,
    pub profiles: profiles::Stored,
    bans: Arc<[(IpAddr, Time)]>,
}

#[derive(Clone)]
struct Loaded {
    name: ModelName,
    detector: Arc<Detector>,
}

impl Steering {
    pub fn has_promoted(&self) -> bool {
        self.promoted.is_some()
    }

    /// Reads the topics again. Bans take effect here, since they are no part of the settings.
    pub async fn updated(mut self, topics: &[Topic], shared: &Shared) -> Result<Self> {
        let Shared { store, journal, gate, .. } = shared;
        if topics.contains(&Topic::EXCLUSIONS) {
            self.exclusions.clear();
            for stored in store.exclusions().await? {
                match stored.rule.exclusion() {
                    Ok(rule) => self.exclusions.push((stored.site, rule)),
                    Err(why) => journal.warn(format_args!("exclusion {}: {why}", stored.id)),
                }
            }
        }
        if topics.contains(&Topic::MODELS) {
            let promoted = self.load(store.promoted().await?, shared).await?;
            let candidate = self.load(store.trial().await?.map(|it| it.model), shared).await?;
            let is_new = |new: &&Loaded, old: &Option<Loaded>| {
                old.as_ref().is_none_or(|old| old.name != new.name)
            };
            if let Some(new) = promoted.as_ref().filter(|new| is_new(new, &self.promoted)) {
                journal.info(format_args!("the promoted model {} is in force", new.name));
                remarks(&new.detector).for_each(|remark| journal.warn(remark));
            } else if promoted.is_none() && self.promoted.is_some() {
                journal.info("the configured model is in force again");
            }
            if let Some(new) = candidate.as_ref().filter(|new| is_new(new, &self.candidate)) {
                journal.info(format_args!("the model {} runs in shadow", new.name));
            }
            (self.promoted, self.candidate) = (promoted, candidate);
        }
        if topics.contains(&Topic::PROFILE) || topics.contains(&Topic::ENFORCEMENT) {
            self.profiles = self.profiles.updated(topics, shared).await?;
        }
        if topics.contains(&Topic::BANS) {
            let bans = store.bans().await?;
            gate.adopt(&self.bans, &bans);
            self.bans = bans.into();
        }
        Ok(self)
    }

    pub fn applied(&self, mut settings: Settings, setup: &mut Setup, shared: &Shared) -> Settings {
        setup.config.stored_exclusions.clone_from(&self.exclusions);
        let active = self.promoted.as_ref().map_or(&setup.detector, |model| &model.detector);
        let shadow = self.candidate.as_ref().map(|Loaded { name, detector }| {
            let policies = [active, detector].map(|model| setup.bare_policy(model));
            Shadow::start(&name.id, policies, &shared.recorder)
        });
        let shadow = shadow.transpose().unwrap_or_else(|error| {
            shared.journal.warn(format_args!("cannot run the candidate model: {error}"));
            None
        });
        settings.learns = setup.config.learn || self.profiles.is_relearning();
        settings.with_models(setup.policy(active, self.profiles.profile.as_ref()), shadow)
    }

    /// `None` too for a model that this release cannot read.
    async fn load(&self, name: Option<ModelName>, shared: &Shared) -> Result<Option<Loaded>> {
        let Some(name) = name else { return Ok(None) };
        let mut known = self.promoted.iter().chain(&self.candidate);
        if let Some(known) = known.find(|known| known.name == name) {
            return Ok(Some(known.clone()));
        }
        let detector = read_model(&shared.store.model_file(&name.id).await?)
            .inspect_err(|error| shared.journal.warn(format_args!("cannot use {name}: {error}")));
        Ok(detector.ok().map(|detector| Loaded { name, detector: Arc::new(detector) }))
    }
}

/// A model as the store holds it.
pub fn read_model(file: &[u8]) -> std::result::Result<Detector, ModelError> {
    Detector::from_file(&ModelFile::from_bytes(file, Detector::KIND, Detector::VERSION)?)
}

/// Whether a model may be put in force.
pub fn vet(detector: &Detector, allow_backdoored: bool) -> std::result::Result<(), SetupError> {
    let is_refused = detector.audited() == Audited::Backdoored && !allow_backdoored;
    if is_refused { Err(SetupError::Backdoored) } else { Ok(()) }
}

/// What the operator should know about a model in force.
pub fn remarks(detector: &Detector) -> impl Iterator<Item = String> {
    let audit = match detector.audited() {
        Audited::Clean => None,
        Audited::Backdoored => Some("the audit found a backdoor in the model in force"),
        Audited::Never => Some(
            "the model in force was never audited for backdoors: try `bartizan audit MODEL \
             --clean FILE`",
        ),
    };
    audit.map(str::to_owned).into_iter().chain(detector.warning())
}
