use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use bartizan_policy::ConfigError;

/// Why the server cannot start, or cannot take new settings.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("there is no application to protect: give --upstream URL, or `upstream` in --config")]
    NoUpstream,
    #[error("the upstream {0} is Bartizan's own address: give --listen another one")]
    OwnUpstream(String),
    #[error("{0:?} is not a name that a certificate can hold: correct the upstream's `tls_name`")]
    TlsName(String),
    #[error("this system has no root certificates: install them, or name a PEM file with `ca`")]
    NoRoots,
    #[error("{}: {problem}", path.display())]
    Pem { path: PathBuf, problem: String },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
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
    #[error("cannot start: {0}")]
    System(#[from] io::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

impl SetupError {
    pub(crate) fn pem(path: &Path, problem: impl ToString) -> Self {
        Self::Pem { path: path.to_owned(), problem: problem.to_string() }
    }
}
