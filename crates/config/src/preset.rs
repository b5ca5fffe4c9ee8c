use std::sync::LazyLock;

use bartizan_policy::Exclusion;
use serde::Deserialize;

/// Exclusions for an application whose own pages send code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is named after its application")]
pub enum Preset {
    Wordpress,
    DjangoAdmin,
    Grafana,
    #[serde(alias = "forgejo")]
    Gitea,
    Jupyterlab,
    Dokuwiki,
    #[serde(alias = "nextcloud")]
    Webdav,
    #[serde(alias = "registry")]
    ContainerRegistry,
}

#[derive(Deserialize)]
struct File {
    exclude: Vec<Exclusion>,
    sign: Vec<Exclusion>,
}

macro_rules! files {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../presets/", $name, ".toml")))),*]
    };
}

/// In the order of the variants.
const FILES: [(&str, &str); Preset::ALL.len()] = files![
    "wordpress",
    "django-admin",
    "grafana",
    "gitea",
    "jupyterlab",
    "dokuwiki",
    "webdav",
    "container-registry"
];

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 8] = [
        Self::Wordpress,
        Self::DjangoAdmin,
        Self::Grafana,
        Self::Gitea,
        Self::Jupyterlab,
        Self::Dokuwiki,
        Self::Webdav,
        Self::ContainerRegistry,
    ];

    /// As the configuration names it.
    pub fn name(self) -> &'static str {
        FILES[self as usize].0
    }

    /// Where its exclusions say that they are written.
    pub fn origin(self) -> String {
        format!("the {} preset", self.name())
    }

    /// Requests that are typical of its application. They are written as exclusions, and exclude nothing.
    pub fn signs(self) -> &'static [Exclusion] {
        &self.file().sign
    }

    pub(crate) fn exclusions(self) -> &'static [Exclusion] {
        &self.file().exclude
    }

    fn file(self) -> &'static File {
        static PARSED: LazyLock<[File; FILES.len()]> = LazyLock::new(|| {
            FILES.map(|(_, text)| toml::from_str(text).expect("the tests load every preset"))
        });
        &PARSED[self as usize]
    }
}
