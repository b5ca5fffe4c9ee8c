//! The roles that words play in the languages of attacks.

use std::collections::BTreeMap;

/// The roles that the lexers ask about, each numbered by its place in [`ROLE_NAMES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    SqlProbe,
    RareCommand,
    Handler,
    ScriptScheme,
    Gadget,
    Exec,
    ScriptSink,
    SecretFile,
    ActiveTag,
    SqlLogic,
    SqlStatement,
    SqlCompare,
    SystemFolder,
    Command,
    SqlFunction,
    SqlWord,
    Prose,
    ScriptExtension = 19,
}

/// The sections of `lexicon.txt`, the most telling first. The order is part of the model format.
#[rustfmt::skip]
pub(super) const ROLE_NAMES: [&str; 29] = [
    "sql-probe", "rare-command", "handler", "script-scheme", "gadget", "exec", "script-sink",
    "secret-file", "active-tag", "sql-logic", "sql-statement", "sql-compare", "system-folder",
    "command", "sql-function", "sql-word", "prose", "odd-scheme", "script-global", "script-extension",
    "directory-attribute", "document-operator", "markup-word", "tag", "link-attribute",
    "header-word", "template-word", "xpath-word", "code-word",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Roles(u32);

impl Roles {
    pub fn only(index: usize) -> Self {
        Self(1 << index)
    }

    pub fn has(self, role: Role) -> bool {
        self.0 >> role as u32 & 1 != 0
    }

    pub fn has_any(self, roles: &[Role]) -> bool {
        roles.iter().any(|&role| self.has(role))
    }

    pub fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    /// Positions in [`ROLE_NAMES`], in order.
    pub fn indexes(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.map(|bits| bits.trailing_zeros() as usize)
            .take_while(|&index| index < ROLE_NAMES.len())
    }
}

/// Each word that has a role.
pub(super) fn roles() -> BTreeMap<String, Roles> {
    let mut known = BTreeMap::<String, Roles>::new();
    for (index, role) in ROLE_NAMES.iter().enumerate() {
        for word in words(role) {
            let roles = known.entry(word.to_owned()).or_default();
            *roles = roles.with(Roles::only(index));
        }
    }
    known
}

/// The words of one role.
pub(super) fn words(role_name: &str) -> impl Iterator<Item = &'static str> {
    let mut lines = include_str!("lexicon.txt").lines();
    lines.find(|line| {
        line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) == Some(role_name)
    });
    lines.take_while(|line| !line.starts_with('[')).flat_map(str::split_whitespace)
}
