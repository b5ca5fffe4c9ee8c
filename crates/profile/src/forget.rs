//! Takes one learned thing out of a profile, or out of the sample that it was fitted to.

use std::fmt;
use std::sync::Arc;

use crate::endpoint::{Endpoint, EndpointId};
use crate::observation::{Observation, Value};
use crate::parameter::{NAMED_CHARACTERS, punctuation};
use crate::profile::Profile;
use crate::read::shape;

/// Something that was learned and should not have been.
#[derive(Clone, Debug)]
pub struct Forgotten {
    /// Where it was learned.
    pub endpoint: EndpointId,
    /// One parameter, such as `body:admin`. `None` is the whole endpoint.
    pub field: Option<String>,
    /// One of that parameter's [`characters`](crate::ParameterView::characters), such as `-` or
    /// `letters`. `None` is the whole parameter.
    pub character: Option<String>,
}

/// The names by which a parameter's characters can be forgotten.
pub(crate) fn character_names(bits: u64) -> Vec<String> {
    let named = NAMED_CHARACTERS.iter().filter(|(bit, _)| bits & bit != 0);
    named.map(|(_, name)| (*name).to_owned()).chain(punctuation(bits).map(String::from)).collect()
}

impl Forgotten {
    /// Takes it out of a sampled request. Returns false if the whole request must go. A parameter
    /// goes alone, since every request to its endpoint may have it.
    pub(crate) fn take_from(&self, observation: &mut Observation, profile: &Profile) -> bool {
        if profile.endpoint_of(observation).is_none_or(|endpoint| endpoint.id != self.endpoint) {
            return true;
        }
        let Some(field) = &self.field else { return false };
        let Observation { values, names, .. } = observation;
        let is_named = |value: &Value| {
            let name = field.strip_prefix(if value.in_body { "body:" } else { "query:" });
            name == names.get(value.name_range()).map(String::from_utf8_lossy).as_deref()
        };
        let Some(bits) = self.bits() else {
            values.retain(|value| !is_named(value));
            return true;
        };
        !values.iter().any(|value| is_named(value) && value.shape.traits.characters & bits != 0)
    }

    fn bits(&self) -> Option<u64> {
        let character = self.character.as_deref()?;
        let named = NAMED_CHARACTERS.iter().find(|(_, name)| *name == character);
        Some(named.map_or_else(|| shape::characters(character.as_bytes()), |(bit, _)| *bit))
    }

    fn remove_from(&self, endpoint: &mut Endpoint, field: &str) {
        for (place, part) in [("query:", &mut endpoint.query), ("body:", &mut endpoint.body)] {
            part.parameters.retain_mut(|parameter| {
                if field.strip_prefix(place) != Some(&parameter.name) {
                    return true;
                }
                let Some(bits) = self.bits() else { return false };
                parameter.seen_characters &= !bits;
                parameter.traits.iter_mut().for_each(|traits| traits.characters &= !bits);
                // Fingerprints do not tell which of an enumeration's values had the character.
                parameter.choices.clear();
                true
            });
        }
    }
}

/// Such as `"-" in body:price of POST /cart`.
impl fmt::Display for Forgotten {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.character.iter().try_for_each(|character| write!(out, "\"{character}\" in "))?;
        self.field.iter().try_for_each(|field| write!(out, "{field} of "))?;
        self.endpoint.fmt(out)
    }
}

impl Profile {
    /// A copy without one learned thing.
    pub fn without(&self, thing: &Forgotten) -> Self {
        let mut copy = self.clone();
        let EndpointId { site, method, route } = &thing.endpoint;
        // Before relearning, the site may have had no name.
        let name = self.site_for(site).map(|matched| matched.name);
        if let Some(site) = name.and_then(|name| copy.sites.get_mut(name)) {
            site.root.for_each_mut(&mut |node| {
                node.endpoints.retain_mut(|endpoint| {
                    if (&endpoint.id.method, &endpoint.id.route) != (method, route) {
                        return true;
                    }
                    let Some(field) = &thing.field else { return false };
                    thing.remove_from(Arc::make_mut(endpoint), field);
                    true
                });
            });
        }
        copy
    }
}
