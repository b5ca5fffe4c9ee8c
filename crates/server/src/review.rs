//! The report on monitor mode.

use std::collections::HashMap;

use bartizan_config::Preset;
use bartizan_event::Time;
use bartizan_policy::{Group, Review, Site, Traffic};
use bartizan_profile::Learner;
use bartizan_store::Store;
use serde::Serialize;
use tokio::task::spawn_blocking;

use crate::{Error, exclusions};

/// It takes so many of a preset's signs to recognise its application.
const SIGNS: usize = 2;

/// What a report reads and shows.
pub struct Scope<'a> {
    /// Older events are not read.
    pub since: Time,
    /// How many of the latest events are read, of each kind that the store tells apart.
    pub latest: u32,
    /// How many groups are shown.
    pub most_groups: usize,
    /// What their file excludes is left out, as is what the stored exclusions cover.
    pub sites: &'a [Site],
}

/// What monitor mode would have blocked, as proposed exclusions.
#[derive(Serialize)]
pub struct Report {
    /// In the order of [`Review::ranked`].
    pub groups: Vec<Group>,
    /// How many would-be blocks were read.
    pub requests: u64,
    /// How many of them are excluded by now.
    pub excluded: u64,
    /// Groups past [`Scope::most_groups`].
    pub left_out: usize,
    /// Presets that are not in use, for applications that the traffic shows.
    pub presets: Vec<SuggestedPreset>,
}

/// A preset for the application that a site seems to be.
#[derive(Serialize)]
pub struct SuggestedPreset {
    /// The configured site's name.
    pub site: String,
    /// As the configuration names it.
    pub preset: &'static str,
}

/// Groups what monitor mode would have blocked.
pub async fn report(store: &Store, scope: Scope<'_>) -> Result<Report, Error> {
    let mut review = Review::default();
    let stored = exclusions::load(store, drop).await?;
    let add = |group| review.add(group, scope.sites, &stored);
    let groups = async { Ok(store.monitored_groups(scope.since, scope.latest, add).await?) };
    let (sample, ()) = tokio::try_join!(sample(store), groups)?;
    let traffic = review.traffic(scope.sites, sample.visits());
    let (ranked, count) = review.ranked(&traffic, scope.most_groups);
    let examples = store.events(&Vec::from_iter(ranked.iter().map(|it| &*it.example))).await?;
    let examples = HashMap::<_, _>::from_iter(examples.iter().map(|event| (&event.id, event)));
    // An event may have been pruned since it was counted.
    let groups = Vec::from_iter(ranked.into_iter().filter_map(|group| {
        let example = (*examples.get(&group.example)?).clone();
        Some(group.with_example(example))
    }));
    let report = Report {
        groups,
        requests: review.requests,
        excluded: review.excluded,
        left_out: count.saturating_sub(scope.most_groups),
        presets: scope.sites.iter().flat_map(|site| presets(site, &traffic)).collect(),
    };
    // Freeing these takes milliseconds, which the answer need not wait for.
    spawn_blocking(|| drop((sample, review, traffic)));
    Ok(report)
}

/// Without a sample that can be read, the events are the only evidence.
async fn sample(store: &Store) -> Result<Learner, Error> {
    let stored = store.sample().await?;
    let sample = spawn_blocking(|| stored.and_then(|(_, bytes)| Learner::from_bytes(&bytes).ok()));
    Ok(sample.await?.unwrap_or_default())
}

fn presets(site: &Site, traffic: &Traffic) -> impl Iterator<Item = SuggestedPreset> {
    let unused = Preset::ALL.into_iter().filter(|it| !site.has_exclusions_from(&it.origin()));
    let signs = unused.clone().flat_map(|preset| preset.signs().iter().map(move |it| (preset, it)));
    let shown = traffic.shown(site, signs);
    unused
        .filter(move |preset| shown.iter().filter(|it| *it == preset).count() >= SIGNS)
        .map(|it| SuggestedPreset { site: site.name.to_string(), preset: it.name() })
}
