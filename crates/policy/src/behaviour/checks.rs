use serde::Deserialize;

/// The `behaviour` table: what a site looks for.
#[derive(Clone, Copy, Debug)]
pub struct Checks {
    /// Different attacks, probes and missing paths.
    pub scanning: bool,
    /// Different attempts to sign in.
    pub guessing: bool,
}

impl Default for Checks {
    fn default() -> Self {
        Self { scanning: true, guessing: true }
    }
}

/// A `behaviour` table as it is written, with any key left out.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { scanning = false, guessing = false }")]
pub struct ChecksTable {
    scanning: Option<bool>,
    guessing: Option<bool>,
}

impl ChecksTable {
    /// Takes the keys that are left out from `inherited`.
    pub fn over(self, inherited: Checks) -> Checks {
        Checks {
            scanning: self.scanning.unwrap_or(inherited.scanning),
            guessing: self.guessing.unwrap_or(inherited.guessing),
        }
    }
}
