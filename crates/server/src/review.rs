//! The report on monitor mode.

use bartizan_config::Preset;
use bartizan_event::Time;
use bartizan_policy::{Group, History, Review, Site, Traffic};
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
    let history =
        |(client, [ordinary, flagged]): (String, [u64; 2])| (client, History { ordinary, flagged });
    let mut review = Review::new(store.histories().await?.into_iter().map(history).collect());
    let stored = exclusions::load(store, drop).await?;
    let add = |group| review.add(group, scope.sites, &stored);
    store.monitored_groups(scope.since, scope.latest, add).await?;

    // Without a sample that can be read, the events are the only evidence.
    let stored = store.sample().await?;
    let sample = spawn_blocking(|| stored.and_then(|(_, bytes)| Learner::from_bytes(&bytes).ok()));
    let traffic = review.traffic(scope.sites, sample.await?.unwrap_or_default().visits());
    let ((ranked, count), mut groups) = (review.ranked(&traffic, scope.most_groups), Vec::new());
    for group in ranked {
        // The event may have been pruned since it was counted.
        groups.extend(store.event(&group.example).await?.map(|it| group.with_example(it)));
    }
    Ok(Report {
        groups,
        requests: review.requests,
        excluded: review.excluded,
        left_out: count.saturating_sub(scope.most_groups),
        presets: scope.sites.iter().flat_map(|site| presets(site, &traffic)).collect(),
    })
}

fn presets(site: &Site, traffic: &Traffic) -> impl Iterator<Item = SuggestedPreset> {
    let unused = Preset::ALL.into_iter().filter(|it| !site.has_exclusions_from(&it.origin()));
    unused
        .filter(|it| it.signs().iter().filter(|sign| traffic.shows(site, sign)).count() >= SIGNS)
        .map(|it| SuggestedPreset { site: site.name.to_string(), preset: it.name() })
}
