use bartizan_request::{Field, Place, Role};

pub(super) const FACTS: usize = 4;

/// The little that the judge learns of where a text stood. Headers, cookies and parameters look
/// alike to it, so that it cannot learn where the training attacks happened to be put.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(in crate::cascade) struct Setting<'a> {
    pub is_path: bool,
    pub is_name: bool,
    /// The field tells where a browser was or should go, so a local address in it is ordinary.
    pub is_link: bool,
    /// The field is part of a search, so a comparison operator in it is ordinary.
    pub is_filter: bool,
    pub host: &'a [u8],
}

const LINK_WORDS: [&str; 13] = [
    "redirect_uri",
    "redirecturi",
    "referer",
    "referrer",
    "origin",
    "forwarded",
    "return",
    "callback",
    "location",
    "href",
    "page",
    "document",
    "blocked",
];
const FILTER_WORDS: [&str; 7] =
    ["filter", "where", "query", "criteria", "condition", "selector", "variables"];

impl<'a> Setting<'a> {
    pub fn of(field: &Field<'a>) -> Self {
        let name = String::from_utf8_lossy(field.name).to_ascii_lowercase();
        // An operator's own name says nothing of the parameter that it is put in.
        let name = name.split('$').next().unwrap_or_default();
        Self {
            is_path: field.place == Place::Path,
            is_name: field.role == Role::Name,
            is_link: LINK_WORDS.iter().any(|word| name.contains(word)),
            is_filter: FILTER_WORDS.iter().any(|word| name.contains(word)),
            host: field.host,
        }
    }

    pub fn at_host(self, host: &[u8]) -> Setting<'_> {
        let Self { is_path, is_name, is_link, is_filter, .. } = self;
        Setting { is_path, is_name, is_link, is_filter, host }
    }

    pub(super) fn facts(&self) -> [f32; FACTS] {
        [self.is_path, self.is_name, self.is_link, self.is_filter].map(f32::from)
    }
}
