//! The files that rules refer to: lists of clients, MaxMind databases and virtual patches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use bartizan_policy::{ClientData, Geography, Mode, Networks, Rule, virtual_patches};
use bartizan_values::Network;

use crate::ConfigError;
use crate::source::Source;

/// Folders of rules are searched this deep, which also ends a loop of links.
const DEEPEST: usize = 8;

/// Where the files are, and what is needed of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RuleSources {
    /// Each by the name that rules give it.
    pub(crate) lists: BTreeMap<String, PathBuf>,
    pub(crate) databases: Vec<PathBuf>,
    pub(crate) needs_countries: bool,
    pub(crate) needs_systems: bool,
    /// Files and folders.
    pub(crate) patches: Vec<(PathBuf, Mode)>,
}

/// Each file's time of change and size. It differs once a file is changed, added or removed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp(Vec<(PathBuf, Option<(SystemTime, u64)>)>);

/// What the files hold.
#[derive(Debug, Default)]
pub struct RuleFiles {
    /// From just before they were read.
    pub stamp: Stamp,
    /// A sentence for each rule that cannot be honoured, and for each folder without rules.
    pub skipped: Vec<String>,
    /// How many rules cannot be honoured.
    unsupported: usize,
    pub(crate) client_data: ClientData,
    /// By file. The list is empty for a file whose rules were all skipped.
    patches: BTreeMap<PathBuf, Vec<Arc<Rule>>>,
}

impl RuleSources {
    /// Looks at each file without reading it.
    pub fn stamp(&self) -> Stamp {
        let patches = self.patch_files().unwrap_or_default().into_keys();
        let all = self.lists.values().chain(&self.databases).cloned().chain(patches);
        let look =
            |path: &Path| fs::metadata(path).and_then(|it| Ok((it.modified()?, it.len()))).ok();
        Stamp(all.map(|path| (path.clone(), look(&path))).collect())
    }

    /// Reads them all. A rule that cannot be honoured is no error, and is named in `skipped`.
    pub fn read(&self) -> Result<RuleFiles, ConfigError> {
        let mut files = RuleFiles { stamp: self.stamp(), ..RuleFiles::default() };
        for (name, path) in &self.lists {
            files.client_data.lists.insert(name.clone(), Arc::new(read_list(path)?));
        }
        files.client_data.databases = self.read_databases()?;
        let patch_files = self.patch_files()?;
        for (given, _) in &self.patches {
            let folder = std::path::absolute(given).map_err(ConfigError::unreadable(given))?;
            if !patch_files.keys().any(|file| file.starts_with(&folder)) {
                files.skipped.push(format!("{} holds no .yaml or .yml file", given.display()));
            }
        }
        for (path, mode) in patch_files {
            let own = files.patches.entry(path.clone()).or_default();
            let bytes = fs::read(&path).map_err(ConfigError::unreadable(&path))?;
            for patch in virtual_patches(&encoding_rs::UTF_8.decode(&bytes).0, mode) {
                match patch {
                    Ok(patch) => own.push(Arc::new(patch)),
                    Err(why) => {
                        files.unsupported += 1;
                        files.skipped.push(format!("skipped a rule in {}: {why}", path.display()))
                    }
                }
            }
        }
        Ok(files)
    }

    fn read_databases(&self) -> Result<Vec<Arc<Geography>>, ConfigError> {
        let read = |path: &PathBuf| {
            let bytes = fs::read(path).map_err(ConfigError::unreadable(path))?;
            Geography::new(bytes)
                .map(Arc::new)
                .map_err(|_| ConfigError::NoDatabase { path: path.clone() })
        };
        let all: Vec<_> = self.databases.iter().map(read).collect::<Result<_, _>>()?;
        if self.needs_countries && !all.iter().any(|it| it.has_countries()) {
            return Err(ConfigError::NoGeography {
                entry: "country:",
                example: "GeoLite2-Country.mmdb",
            });
        }
        if self.needs_systems && !all.iter().any(|it| it.has_systems()) {
            return Err(ConfigError::NoGeography { entry: "asn:", example: "GeoLite2-ASN.mmdb" });
        }
        Ok(all)
    }

    /// A file that several paths lead to has the mode of the longest.
    fn patch_files(&self) -> Result<BTreeMap<PathBuf, Mode>, ConfigError> {
        let (mut given, mut files) = (Vec::new(), BTreeMap::new());
        for (path, mode) in &self.patches {
            given.push((std::path::absolute(path).map_err(ConfigError::unreadable(path))?, *mode));
        }
        given.sort_by_key(|(path, _)| path.components().count());
        for (path, mode) in given {
            let mut found = BTreeSet::new();
            find_yaml(&path, 0, &mut found).map_err(ConfigError::unreadable(&path))?;
            files.extend(found.into_iter().map(|file| (file, mode)));
        }
        Ok(files)
    }
}

impl RuleFiles {
    /// Keeps the `running` patches of each file that is still there but has no usable rule left, so
    /// that a broken download takes no protection away.
    pub fn keep_broken_from(&mut self, running: &Self) {
        for (path, own) in self.patches.iter_mut().filter(|(_, own)| own.is_empty()) {
            if let Some(old) = running.patches.get(path).filter(|old| !old.is_empty()) {
                own.clone_from(old);
                self.skipped.push(format!("the earlier rules of {} stay in force", path.display()));
            }
        }
    }

    pub(crate) fn patches(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.patches.values().flatten()
    }

    /// A line for each list, and one for the virtual patches.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let lists = self.client_data.lists.iter();
        let lists = lists.map(|(name, list)| format!("networks in {name}: {}", list.count()));
        let (used, skipped) = (self.patches().count(), self.unsupported);
        lists.chain(
            (used + skipped > 0).then(|| format!("virtual patches: {used}, skipped: {skipped}")),
        )
    }
}

/// Hidden entries are left out, such as `.git` and the older copies in a Kubernetes volume.
fn find_yaml(path: &Path, depth: usize, found: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        let ending = path.extension().unwrap_or_default();
        if depth == 0 || ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml") {
            found.insert(path.to_owned());
        }
    } else if depth < DEEPEST {
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                find_yaml(&entry.path(), depth + 1, found)?;
            }
        }
    }
    Ok(())
}

/// Addresses and networks, which lines, spaces or commas part. `#` and `;` start a comment.
fn read_list(path: &Path) -> Result<Networks, ConfigError> {
    let source = Source::load(path)?;
    let lines = source
        .text
        .split(['\n', '\r'])
        .map(|line| line.split(['#', ';']).next().unwrap_or_default());
    let entries =
        lines.flat_map(|line| line.split([' ', '\t', ','])).filter(|entry| !entry.is_empty());
    let read = |entry: &str| {
        let offset = entry.as_ptr().addr() - source.text.as_ptr().addr();
        Network::try_from(entry.to_owned())
            .map_err(|error| source.error_at(offset, &error.to_string()))
    };
    entries.map(read).collect()
}
