//! The stored exclusions, and the past events that they are made for and tried against.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use bartizan_event::Event;
use bartizan_policy::{Flagged, Proposal, SiteExclusion};
use bartizan_store::{ExclusionDraft, Filter, Store};
use serde::Serialize;

use crate::deployment::{Deployment, RuleKind, Used};
use crate::sites::UnknownSite;
use crate::{Error, sites};

/// How many of the latest events of a class are tried against an exclusion.
const TRIED: u32 = 2000;

/// An exclusion that the operator made with a click or a command.
pub type StoredExclusion = bartizan_store::StoredExclusion<Proposal>;

/// A stored exclusion as a list shows it.
#[derive(Serialize)]
pub struct Listed {
    /// The exclusion.
    #[serde(flatten)]
    pub stored: StoredExclusion,
    /// Why it has no effect, if it has none.
    pub not_in_force: Option<String>,
}

/// The past events that an exclusion would have prevented.
pub struct Coverage {
    /// The newest first.
    pub events: Vec<Event>,
    /// False if older events were not tried.
    pub is_complete: bool,
}

/// The newest first.
pub async fn list(store: &Store) -> Result<Vec<StoredExclusion>, Error> {
    Ok(store.exclusions().await?)
}

/// The newest first, each with its hits.
pub async fn listed(store: &Store, deployment: &Deployment) -> Result<Vec<Used<Listed>>, Error> {
    let hits = store.hits().await?;
    let used = |stored: StoredExclusion| {
        let not_in_force = check(deployment, &stored.draft()).err().map(|why| why.to_string());
        Used { usage: hits.of(&origin(&stored.id), None), item: Listed { stored, not_in_force } }
    };
    Ok(list(store).await?.into_iter().map(used).collect())
}

/// Says why an exclusion could never apply, if it could not.
pub fn check(deployment: &Deployment, draft: &ExclusionDraft<'_, Proposal>) -> Result<(), Error> {
    draft.rule.exclusion()?;
    check_site(deployment, draft)?;
    for field in draft.rule.fields.iter().filter(|field| field.starts_with("rule:")) {
        let alone =
            Proposal { fields: [field.clone()].into(), ..Proposal::default() }.exclusion()?;
        let patches = deployment.rules.iter().filter(|rule| rule.action == RuleKind::Patch);
        let names_one = patches.flat_map(|patch| &patch.name).any(|name| {
            let field = &format!("rule:{name}");
            alone.would_cover(&Flagged { method: "GET", path: "/", field, class: "exploit" })
        });
        names_one.then_some(()).ok_or_else(|| Error::UnknownPatch(field.clone()))?;
    }
    Ok(())
}

/// Refuses an exclusion whose site takes no requests.
pub fn check_site(
    deployment: &Deployment,
    draft: &ExclusionDraft<'_, Proposal>,
) -> Result<(), UnknownSite> {
    draft.site.map(|site| sites::find(deployment, site)).transpose().map(drop)
}

fn origin(id: &str) -> String {
    format!("the stored exclusion {id}")
}

/// The stored exclusions as the policy applies them. `warn` hears of each that cannot be read.
pub async fn load(store: &Store, warn: impl Fn(String)) -> Result<Vec<SiteExclusion>, Error> {
    let compile = |stored: StoredExclusion| {
        let rule = stored.rule.exclusion();
        let rule = rule.map_err(|why| warn(format!("exclusion {}: {why}", stored.id))).ok()?;
        Some((stored.site, rule.written_in(origin(&stored.id))))
    };
    Ok(list(store).await?.into_iter().filter_map(compile).collect())
}

/// Puts a rule in force on one site or on all.
pub async fn add(
    store: &Store,
    site: Option<&str>,
    rule: &Proposal,
) -> Result<StoredExclusion, Error> {
    rule.exclusion()?;
    Ok(store.add_exclusion(ExclusionDraft { site, rule, note: "" }, None).await?)
}

/// "This was not an attack". It confirms nothing for training: the script that an editor may save
/// is still an attack in every other field.
pub async fn add_for(
    store: &Store,
    event: &Event,
    rule: &Proposal,
    note: &str,
) -> Result<StoredExclusion, Error> {
    rule.exclusion()?;
    rule.check_event(event)?;
    let draft = ExclusionDraft { site: Some(&event.site), rule, note };
    Ok(store.add_exclusion(draft, Some(event)).await?)
}

/// The stored exclusion that drops every finding of an event, if there is one. The event's own
/// comes first.
pub async fn covering(store: &Store, event: &Event) -> Result<Option<StoredExclusion>, Error> {
    let covers = |stored: &StoredExclusion| {
        event.finding().is_some()
            && stored.site.as_ref().is_none_or(|site| *site == event.site)
            && stored
                .rule
                .exclusion()
                .is_ok_and(|rule| Flagged::of(event).all(|it| rule.would_cover(&it)))
    };
    let all = list(store).await?.into_iter().filter(covers);
    Ok(all.min_by_key(|stored| stored.event.as_ref() != Some(&event.id)))
}

/// Tries a rule against the latest events.
pub async fn coverage(
    store: &Store,
    site: Option<&str>,
    rule: &Proposal,
) -> Result<Coverage, Error> {
    let filter = narrowed(Filter { site: site.map(str::to_owned), ..Filter::default() }, rule)?;
    let found = store.search(&filter, None, TRIED).await?;
    Ok(Coverage { events: found.events, is_complete: found.next.is_none() })
}

/// Narrows a filter to the events of which a rule drops a finding.
pub fn narrowed(filter: Filter, rule: &Proposal) -> Result<Filter, Error> {
    let exclusion = rule.exclusion()?;
    let only = |values: &BTreeSet<String>| values.first().filter(|_| values.len() == 1).cloned();
    // What every covered path starts with, whatever its ids and its spelling.
    let start = only(&rule.routes).map(|route| {
        let plain = |c: &char| c.is_ascii_alphanumeric() || "/-_.".contains(*c);
        route.chars().take_while(plain).collect::<String>().trim_end_matches('/').to_owned()
    });
    let covers = move |event: &Event| Flagged::of(event).any(|it| exclusion.would_cover(&it));
    Ok(Filter {
        kind: filter.kind.or(only(&rule.classes)),
        text: filter.text.or(start),
        test: Some(Arc::new(covers)),
        ..filter
    })
}

impl Coverage {
    /// The latest events, with those whose text differs first: an attack among them should show.
    pub fn sample(&self, most: usize) -> Vec<&Event> {
        let mut seen = HashSet::new();
        let (distinct, repeats): (Vec<_>, Vec<_>) =
            self.events.iter().partition(|event| seen.insert(event.evidence()));
        distinct.into_iter().chain(repeats).take(most).collect()
    }
}
