//! Relearning a site after a release. What was known stays known, and new traffic adds to it.

use std::sync::Arc;

use crate::endpoint::{Endpoint, Part};
use crate::parameter::Parameter;
use crate::profile::{Node, Profile};
use crate::read::shape::{CharStats, SPACE};

impl Profile {
    /// A copy in which one site raises no anomaly, so that all its traffic can be learned.
    pub(crate) fn reopened(&self, site: &str) -> Self {
        let mut copy = self.clone();
        if let Some(site) = copy.sites.get_mut(site) {
            site.exclusions.clear();
            site.root.for_each_mut(&mut |node| {
                node.is_closed = false;
                for endpoint in node.endpoints.iter_mut().map(Arc::make_mut) {
                    endpoint.was_ready = endpoint.is_guarded();
                    (endpoint.is_ready, endpoint.requests, endpoint.evidence) = (false, 0, Some(0));
                }
            });
        }
        copy
    }

    /// Adds what an earlier profile knew. A site that it knew under another name, as it does if its
    /// log named no host, takes the name that the traffic has.
    pub(crate) fn absorb(&mut self, earlier: &Self) {
        let mut absorbed = Vec::new();
        for (name, site) in &mut self.sites {
            if let Some(known) = earlier.site_for(name).filter(|matched| matched.is_certain) {
                site.root.absorb(&known.site.root, Some(name));
                site.has_no_backup_files |= known.site.has_no_backup_files;
                if earlier.main_site.as_ref() == Some(known.name) {
                    self.main_site.get_or_insert_with(|| Arc::clone(name));
                }
                absorbed.push(known.name);
            }
        }
        let others = earlier.sites.iter().filter(|(name, _)| !absorbed.contains(name));
        self.sites.extend(others.map(|(name, site)| (Arc::clone(name), site.clone())));
        if self.main_site.is_none() {
            self.main_site.clone_from(&earlier.main_site);
        }
    }
}

impl Node {
    /// With a `site`, the routes that only `earlier` has are added too, as that site's.
    fn absorb(&mut self, earlier: &Self, site: Option<&str>) {
        for known in &earlier.endpoints {
            let own = self.endpoints.iter_mut().find(|own| own.id.method == known.id.method);
            match (own, site) {
                (Some(own), _) => Arc::make_mut(own).absorb(known),
                (None, Some(site)) => {
                    let mut copy = Endpoint::clone(known);
                    copy.id.site = site.to_owned();
                    self.endpoints.push(Arc::new(copy));
                }
                (None, None) => {}
            }
        }
        // A name that has a node of its own now may have been a value of a wildcard then.
        for (name, own) in &mut self.named {
            let had_node = earlier.named.iter().any(|(known, _)| known == name);
            if let Some(wildcard) = earlier.other.as_ref().filter(|_| !had_node) {
                own.absorb(wildcard, None);
            }
        }
        for (name, known) in &earlier.named {
            match self.named.binary_search_by(|(own, _)| own.cmp(name)) {
                Ok(at) => self.named[at].1.absorb(known, site),
                Err(at) if site.is_some() => {
                    self.named.insert(at, (name.clone(), Self::default()));
                    self.named[at].1.absorb(known, site);
                }
                Err(_) => {}
            }
        }
        for (own, known) in [(&mut self.id, &earlier.id), (&mut self.other, &earlier.other)] {
            if let Some(known) = known.as_ref().filter(|_| own.is_some() || site.is_some()) {
                own.get_or_insert_default().absorb(known, site);
            }
        }
        self.is_closed |= earlier.is_closed;
    }
}

impl Endpoint {
    fn absorb(&mut self, earlier: &Self) {
        // Another site was relearned, and this one is better known from before.
        if earlier.is_ready && earlier.requests > self.requests && earlier.id.route == self.id.route
        {
            *self = Self { id: self.id.clone(), ..earlier.clone() };
            return;
        }
        self.was_ready |= earlier.is_guarded();
        self.spellings |= if earlier.spellings == u8::MAX { 0 } else { earlier.spellings };
        for (at, own) in &mut self.wildcards {
            let known = earlier.wildcards.iter().filter(|(place, _)| place == at);
            known.for_each(|(_, known)| own.absorb(known));
        }
        self.query.absorb(&earlier.query);
        self.body.absorb(&earlier.body);
    }
}

impl Part {
    fn absorb(&mut self, earlier: &Self) {
        for own in &mut self.parameters {
            own.is_required &=
                earlier.parameters.iter().any(|known| known.is_same_as(own)) || !earlier.is_shown;
        }
        for known in &earlier.parameters {
            match self.parameters.iter_mut().find(|own| own.is_same_as(known)) {
                Some(own) => own.absorb(known),
                None => self.parameters.push(Parameter { is_required: false, ..known.clone() }),
            }
        }
    }
}

impl Parameter {
    fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, self.key) == (&other.name, other.key)
    }

    /// Lets pass what `earlier` saw. Its rule on characters holds on if no new one has come.
    fn absorb(&mut self, earlier: &Self) {
        let has_news = self.seen_characters & !earlier.seen_characters != 0;
        self.traits = match (self.traits, earlier.traits) {
            (own, Some(known)) if !has_news => {
                let finest =
                    own.unwrap_or(CharStats { repeats: u64::MAX, pairs: u64::MAX, ..known });
                Some(CharStats {
                    characters: known.characters & own.map_or(u64::MAX, |it| it.characters)
                        | earlier.seen_characters,
                    repeats: finest.repeats | known.repeats,
                    pairs: finest.pairs | known.pairs,
                })
            }
            (own, _) => own.map(|own| CharStats {
                characters: own.characters | earlier.seen_characters,
                repeats: u64::MAX,
                pairs: u64::MAX,
            }),
        };
        self.seen_characters |= earlier.seen_characters;
        self.is_compact =
            (self.is_compact || earlier.is_compact) && self.seen_characters & SPACE == 0;
        let ((low, high), (known_low, known_high)) = (self.seen_lengths, earlier.seen_lengths);
        self.seen_lengths = (low.min(known_low), high.max(known_high));
        self.lengths =
            (self.lengths.0.min(earlier.lengths.0), self.lengths.1.max(known_high.into()));
        self.most_digits = self.most_digits.map(|most| most.max(known_high.into()));
        self.is_required &= earlier.is_required;
        self.is_single &= earlier.is_single;
        self.is_never_a_word &= earlier.is_never_a_word;
        if earlier.choices.is_empty() {
            self.choices.clear();
        } else if !self.choices.is_empty() {
            self.choices.extend(&earlier.choices);
            self.choices.sort_unstable();
            self.choices.dedup();
        }
    }
}
