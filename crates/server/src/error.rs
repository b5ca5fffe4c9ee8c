use std::io;
use std::path::PathBuf;

use bartizan_config::ConfigError;
use bartizan_store::Subnet;

use crate::clients::Exemption;
use crate::sites::UnknownSite;

/// Why something that the operator asked of the stored state was not done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database failed, or refused.
    #[error(transparent)]
    Store(#[from] bartizan_store::Error),
    /// The exclusion would not do.
    #[error(transparent)]
    Proposal(#[from] bartizan_policy::ProposalError),
    /// A stored profile or sample cannot be read.
    #[error(transparent)]
    Stored(#[from] bartizan_ml::ModelError),
    /// It names a site that takes no requests.
    #[error(transparent)]
    Site(#[from] UnknownSite),
    /// With the exclusion's field.
    #[error("{0} names no virtual patch: `bartizan rules` lists them")]
    UnknownPatch(String),
    /// A site of a mirror was to block.
    #[error("a mirror sees only copies of requests, so it cannot block")]
    MirrorCannotBlock,
    /// Only single clients are banned.
    #[error("{0} is a network: refuse it with a [[deny]] rule in the configuration")]
    BanOfNetwork(Subnet),
    /// The ban would be listed, and never enforced.
    #[error("{0} is never banned, since {1}")]
    NeverBanned(Subnet, Exemption),
    /// Our own fault.
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

/// Why the server cannot start, or cannot take new settings.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("there is no application to protect: give --upstream URL, or `upstream` in --config")]
    NoUpstream,
    #[error("the upstream {0} is Bartizan's own address: give --listen another one")]
    OwnUpstream(String),
    #[error("cannot write to {}: {cause}; name another folder with --data-dir", path.display())]
    DataDir { path: PathBuf, cause: io::Error },
    #[error(
        "the audit found a backdoor in this model: mend it with `bartizan repair MODEL --clean \
         FILE --out FILE`, or give --allow-backdoored"
    )]
    Backdoored,
    #[error(transparent)]
    Store(#[from] bartizan_store::Error),
    #[error(transparent)]
    Alerts(#[from] bartizan_alerts::ChannelError),
    #[error(transparent)]
    Watch(#[from] bartizan_watch::Error),
    #[error(
        "the shield needs the application's answers: give --upstream, or remove `watch.shield`"
    )]
    ShieldWithoutAnswers,
    #[error("a profile comes from --profile or from --learn (`learn = true`): remove one of them")]
    TwoProfiles,
    #[error("cannot open {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error(transparent)]
    Proxy(#[from] bartizan_proxy::SetupError),
}
