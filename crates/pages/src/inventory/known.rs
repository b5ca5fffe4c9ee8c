//! What a baseline remembers of earlier inventories, and how a new one differs from that.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::items::{Inventory, Item, Kind};
use super::{address, payment};
use crate::hash::secure;
use crate::html::{Page, clip, same_site};

/// A file, or the choice of pictures, that has changed this often changes by itself.
const VOLATILE: u8 = 2;
/// An edit that adds this many calls to an inline script is new code, unless it is in a release.
const NEW_CALLS: u32 = 4;
/// How many hashes are remembered beyond those of the latest version.
const EARLIER: usize = 500;
/// Further changes are counted, not listed.
const MOST_CHANGES: usize = 20;
/// Stands for the choice of main pictures in [`Known::edits`].
const PICTURES: u64 = 0;

/// One difference between a page's inventory and its baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The same for the same change on any page of a site.
    pub id: String,
    /// What changed, in words. It may quote an attacker.
    pub text: String,
    /// The address of the file, if only its content shows the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Known {
    pub latest: Inventory,
    /// Hashes of the items, their contents and their hosts in good versions, the latest first.
    seen: Vec<u64>,
    /// How often each file's content has changed at the same address.
    edits: BTreeMap<u64, u8>,
    /// The host of the page's canonical address, which is the site's own too.
    home: Option<String>,
}

/// How much a change matters.
#[derive(Clone, Copy, PartialEq)]
enum Severity {
    /// As a release of the site brings it.
    Routine,
    Tampering,
}

impl Known {
    pub fn learn(&mut self, page: &Page, inventory: &Inventory) {
        let before: HashMap<_, _> = self.latest.items.iter().map(|item| (item.key, item)).collect();
        let mut items = inventory.items.clone();
        let mut edited = HashSet::new();
        for item in items.iter_mut().filter(|item| item.is_file()) {
            // What was not fetched this time is taken to be as it was.
            if let Some(old) =
                before.get(&item.key).filter(|old| item.content == 0 && old.content != 0)
            {
                item.clone_from(old);
            }
            match before.get(&item.key).filter(|old| old.name == item.name) {
                Some(old) if old.content != 0 && old.content != item.content => {
                    _ = edited.insert(item.key)
                }
                None if item.kind == Kind::Picture && !before.is_empty() => {
                    _ = edited.insert(PICTURES)
                }
                _ => {}
            }
        }
        let keys: HashSet<_> = items.iter().map(|item| item.key).collect();
        let unseen_headers =
            before.values().filter(|old| old.kind == Kind::Header && !keys.contains(&old.key));
        items.extend(unseen_headers.map(|old| Item::clone(old)));
        self.edits.retain(|key, _| *key == PICTURES || keys.contains(key));
        for key in edited {
            self.edits
                .entry(key)
                .and_modify(|count| *count = VOLATILE.min(*count + 1))
                .or_insert(1);
        }
        let marks = items.iter().flat_map(|item| {
            let loaded_from = matches!(item.kind, Kind::Script | Kind::Frame | Kind::Form)
                .then(|| address::host(&item.name));
            let hosts = item
                .hosts
                .iter()
                .cloned()
                .chain(loaded_from.flatten())
                .map(|host| host_mark(&host));
            hosts.chain([item.key, content_mark(item)])
        });
        let marks = marks.chain(page.picture_hosts.iter().map(|host| picture_mark(host)));
        let marks =
            marks.chain(page.references.pictures.iter().map(|address| picture_mark(address)));
        let mut present = HashSet::new();
        let mut seen: Vec<_> = marks.filter(|mark| present.insert(*mark)).collect();
        seen.extend(self.seen.iter().filter(|mark| !present.contains(mark)).take(EARLIER));
        self.home = page.references.canonical.as_deref().and_then(address::host);
        (self.seen, self.latest) = (seen, Inventory { items });
    }

    /// Whether learning `inventory` would add nothing.
    pub fn covers(&self, inventory: &Inventory) -> bool {
        let seen: HashSet<_> = self.seen.iter().copied().collect();
        let scripts: HashSet<_> = self.latest.files().map(|(_, address)| path(address)).collect();
        inventory.items.iter().all(|item| {
            seen.contains(&if item.content == 0 { item.key } else { content_mark(item) })
                && item.hosts.iter().all(|host| seen.contains(&host_mark(host)))
                && (!item.is_file() || scripts.contains(path(&item.name)))
        })
    }

    /// The changes that are tampering, and those that are routine. `host` served the page.
    pub fn compare(
        &self,
        page: &Page,
        new: &Inventory,
        host: &str,
        has_new_text: bool,
    ) -> [Vec<Change>; 2] {
        let mut comparison = Comparison {
            known: self,
            seen: self.seen.iter().copied().collect(),
            before: HashMap::new(),
            present: new.items.iter().map(content_mark).collect(),
            shown_hosts: page
                .link_hosts
                .iter()
                .chain(&page.picture_hosts)
                .map(String::as_str)
                .collect(),
            host,
            has_new_text,
            release: HashSet::new(),
        };
        for old in &self.latest.items {
            // An inline script that is still there cannot also have been edited into another.
            if old.is_file() || !comparison.present.contains(&content_mark(old)) {
                comparison.before.entry(old.key).or_insert(old);
            }
        }
        comparison.find_release(new);
        let mut found = Vec::from_iter(new.items.iter().filter_map(|item| comparison.change(item)));
        found.extend(comparison.removed_account(new).map(|change| (Severity::Tampering, change)));
        [Severity::Tampering, Severity::Routine].map(|wanted| {
            shorten(
                found
                    .iter()
                    .filter(|(severity, _)| *severity == wanted)
                    .map(|(_, change)| change.clone())
                    .collect(),
            )
        })
    }
}

struct Comparison<'a> {
    known: &'a Known,
    seen: HashSet<u64>,
    /// By key, the items of the latest good version that a new item may be an edit of.
    before: HashMap<u64, &'a Item>,
    present: HashSet<u64>,
    /// The hosts of the page's links and pictures.
    shown_hosts: HashSet<&'a str>,
    host: &'a str,
    has_new_text: bool,
    /// The hosts and top folders in which scripts have been renamed, as a release of the site does.
    release: HashSet<String>,
}

impl<'a> Comparison<'a> {
    fn find_release(&mut self, new: &'a Inventory) {
        let scripts = |inventory: &'a Inventory| {
            inventory.items.iter().filter(|item| item.kind == Kind::Script)
        };
        let names: HashSet<_> = scripts(new).map(|item| &item.name).collect();
        let gone = scripts(&self.known.latest).filter(|old| !names.contains(&old.name));
        let gone: HashSet<_> = gone.map(|old| address::file(&old.name)).collect();
        let old_names: HashSet<_> = scripts(&self.known.latest).map(|item| &item.name).collect();
        let renamed = scripts(new).filter(|item| {
            !old_names.contains(&item.name) && gone.contains(&address::file(&item.name))
        });
        self.release = renamed.map(|item| address::area(&item.name)).collect();
    }

    fn change(&self, item: &Item) -> Option<(Severity, Change)> {
        let (kind, name) = (item.kind.as_str(), clip(&item.name, 200));
        let old = self.before.get(&item.key).copied();
        // A file's first fetch shows nothing that has changed.
        if item.kind == Kind::Script && old.is_some_and(|old| old.content == 0) {
            return None;
        }
        let new_hosts = self.new_hosts(item);
        let has_known_content = self.seen.contains(&content_mark(item));
        let is_new = !self.seen.contains(&item.key);
        let before = old.and_then(|old| old.behaviour).unwrap_or_default();
        let behaviour = item.behaviour.filter(|_| !has_known_content).unwrap_or(before);
        // A release rebuilds inline scripts, so there only a first use of a capability counts.
        let is_rebuilt = item.kind == Kind::InlineScript && !self.release.is_empty();
        let gained = behaviour.gained(&before, is_rebuilt);
        let is_harmful = !new_hosts.is_empty() || !gained.is_empty();
        let severity = match item.kind {
            _ if is_harmful => Severity::Tampering,
            Kind::Script if is_new => self.severity_of_new_script(item),
            Kind::Picture => self.is_replaced_picture(item, old).then_some(Severity::Tampering)?,
            Kind::Script if item.content == 0 || has_known_content => return None,
            Kind::Script
                if old.is_some_and(|old| old.name == item.name) && !self.is_volatile(item.key) =>
            {
                Severity::Tampering
            }
            Kind::Script => Severity::Routine,
            _ if has_known_content => return None,
            Kind::Handler => return None,
            Kind::InlineScript => {
                let allowed = if old.is_some() { before.calls + NEW_CALLS - 1 } else { 0 };
                (behaviour.calls > allowed).then_some(if is_rebuilt {
                    Severity::Routine
                } else {
                    Severity::Tampering
                })?
            }
            // Headers that were never recorded, as by the shield, cannot have changed.
            Kind::Header if is_new => return None,
            Kind::Form
                if item.content == 0
                    && address::host(&item.name).is_none_or(|host| self.is_own(&host)) =>
            {
                return None;
            }
            _ => Severity::Tampering,
        };
        let is_edit = old.is_some() || has_known_content || item.is_file() && !is_new;
        let mut text = match (item.kind, old) {
            (Kind::Header, Some(old)) => header_change(&old.name, &item.name),
            (Kind::InlineScript | Kind::Handler, _) if is_edit => {
                format!("changed {kind} `{name}`")
            }
            (Kind::InlineScript | Kind::Handler, _) => format!("new {kind} `{name}`"),
            (Kind::Form | Kind::Payment, _) => {
                let gone = self
                    .before
                    .values()
                    .filter(|old| old.kind == item.kind)
                    .map(|old| clip(&old.name, 100))
                    .min();
                format!(
                    "new {kind} {name}{}",
                    gone.map(|gone| format!(", in place of {gone}")).unwrap_or_default()
                )
            }
            _ => format!("{} {kind} {name}", if is_edit { "changed" } else { "new" }),
        };
        if !new_hosts.is_empty() {
            text += &format!(": names {}", new_hosts[..new_hosts.len().min(5)].join(", "));
        }
        if !gained.is_empty() {
            text +=
                &format!("{} {}", if new_hosts.is_empty() { ":" } else { ";" }, gained.join(", "));
        }
        let id = secure(&[&content_mark(item).to_le_bytes(), new_hosts.join(" ").as_bytes()]);
        let file = (is_edit && item.is_fetched()).then(|| item.name.clone());
        Some((severity, Change { id: format!("{id:016x}"), text, file }))
    }

    /// An account may have given way to one that is written so that it is not recognised.
    fn removed_account(&self, new: &Inventory) -> Option<Change> {
        let is_account = |item: &Item| item.kind == Kind::Payment && !payment::is_key(&item.name);
        let latest = &self.known.latest.items;
        // One that has a successor is named with it.
        if new.items.iter().any(|item| is_account(item) && !latest.contains(item)) {
            return None;
        }
        let gone = latest.iter().find(|old| is_account(old) && !new.items.contains(old))?;
        let id = format!("{:016x}", secure(&[b"removed", gone.name.as_bytes()]));
        Some(Change { id, text: format!("removed payment account {}", gone.name), file: None })
    }

    /// The hosts that a script names, and no good version did. In a script that only holds data,
    /// those that the page also links to or shows pictures from are content.
    fn new_hosts<'i>(&self, item: &'i Item) -> Vec<&'i str> {
        let is_data = item.behaviour.is_some_and(|behaviour| behaviour.is_passive());
        let hosts = item
            .hosts
            .iter()
            .map(String::as_str)
            .filter(|host| !self.seen.contains(&host_mark(host)));
        hosts
            .filter(|host| !(self.is_own(host) || is_data && self.shown_hosts.contains(host)))
            .collect()
    }

    /// A release may add a versioned script beside those that it has renamed, or a script from a
    /// subdomain, which takes more than access to the site's files.
    fn severity_of_new_script(&self, item: &Item) -> Severity {
        let is_routine =
            address::is_versioned(&item.name) && self.release.contains(&address::area(&item.name));
        let own = [Some(self.host), self.known.home.as_deref()].into_iter().flatten();
        let own: Vec<_> = own.map(|host| host.trim_start_matches("www.")).collect();
        let is_subdomain = address::host(&item.name).is_some_and(|host| {
            self.is_own(&host) && !own.contains(&host.trim_start_matches("www."))
        });
        if is_routine || is_subdomain && !self.release.is_empty() {
            Severity::Routine
        } else {
            Severity::Tampering
        }
    }

    /// Pictures change along with the text, or in a release. They rarely come from a new host.
    fn is_replaced_picture(&self, item: &Item, old: Option<&Item>) -> bool {
        if let Some(old) = old.filter(|old| path(&old.name) == path(&item.name)) {
            let is_edited =
                old.content != 0 && item.content != 0 && !self.seen.contains(&content_mark(item));
            return is_edited && old.name == item.name && !self.is_volatile(item.key);
        }
        if self.seen.contains(&picture_mark(&item.name)) {
            return false;
        }
        let is_foreign = address::host(&item.name)
            .is_some_and(|host| !self.is_own(&host) && !self.seen.contains(&picture_mark(&host)));
        let is_unprompted =
            !self.has_new_text && self.release.is_empty() && !self.is_volatile(PICTURES);
        is_foreign || is_unprompted && !self.seen.contains(&content_mark(item))
    }

    fn is_volatile(&self, key: u64) -> bool {
        self.known.edits.get(&key) == Some(&VOLATILE)
    }

    fn is_own(&self, host: &str) -> bool {
        same_site(host, self.host)
            || self.known.home.as_ref().is_some_and(|home| same_site(host, home))
    }
}

/// Names the words that a long header gained or lost, since the whole would not fit in an alert.
fn header_change(old: &str, new: &str) -> String {
    let (name, is_set) = new.split_once(": ").map_or((new, false), |(name, _)| (name, true));
    if !is_set || !old.contains(": ") {
        return format!(
            "{} header {}",
            if is_set { "new" } else { "removed" },
            clip(if is_set { new } else { name }, 200)
        );
    }
    let only_in = |one: &str, other: &str| {
        let other: HashSet<_> = other.split([' ', ';', ',']).collect();
        let words: Vec<_> = one
            .split([' ', ';', ','])
            .filter(|word| !word.is_empty() && !other.contains(word))
            .collect();
        clip(&words.join(" "), 150).to_owned()
    };
    let parts = [("adds", only_in(new, old)), ("drops", only_in(old, new))];
    let parts = parts
        .iter()
        .filter(|(_, words)| !words.is_empty())
        .map(|(verb, words)| format!("; {verb} {words}"));
    format!("changed header {name}{}", parts.collect::<String>().replacen(';', ":", 1))
}

/// Sums up the changes past [`MOST_CHANGES`] in one.
fn shorten(mut changes: Vec<Change>) -> Vec<Change> {
    if changes.len() > MOST_CHANGES {
        let rest = changes.split_off(MOST_CHANGES - 1);
        let id = secure(&Vec::from_iter(rest.iter().map(|change| change.id.as_bytes())));
        changes.push(Change {
            id: format!("{id:016x}"),
            text: format!("{} more changes", rest.len()),
            file: None,
        });
    }
    changes
}

fn path(address: &str) -> &str {
    address.split('?').next().unwrap_or_default()
}

fn content_mark(item: &Item) -> u64 {
    item.key.rotate_left(17) ^ item.content
}

fn host_mark(host: &str) -> u64 {
    secure(&[b"host", host.as_bytes()])
}

/// For the address of a picture, or its host.
fn picture_mark(place: &str) -> u64 {
    secure(&[b"picture", place.as_bytes()])
}
