//! Obtains and renews a certificate by ACME's TLS-ALPN-01 challenge.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use bartizan_policy::config::Acme;
use futures_util::StreamExt;
use rustls_acme::acme::LETS_ENCRYPT_PRODUCTION_DIRECTORY;
use rustls_acme::caches::DirCache;
use rustls_acme::{AcmeConfig, AcmeState, EventOk, ResolvesServerCertAcme};
use tokio_util::sync::CancellationToken;

use super::Verifiers;
use crate::SetupError;
use crate::journal::Journal;

pub const ACME_PROTOCOL: &[u8] = b"acme-tls/1";

/// It does nothing until started, and stops when dropped.
pub struct Renewal {
    pub settings: Acme,
    pub resolver: Arc<ResolvesServerCertAcme>,
    unstarted: Mutex<Option<AcmeState<std::io::Error>>>,
    stop: CancellationToken,
}

impl Renewal {
    pub fn new(
        settings: &Acme,
        folder: &Path,
        verifiers: &mut Verifiers,
    ) -> Result<Self, SetupError> {
        let client = verifiers.trusting(settings.ca.as_deref())?;
        let state = AcmeConfig::new_with_client_config(settings.domains.iter(), client)
            .directory(settings.directory.as_deref().unwrap_or(LETS_ENCRYPT_PRODUCTION_DIRECTORY))
            .contact(settings.email.iter().map(|address| format!("mailto:{address}")))
            .cache(DirCache::new(folder.to_owned()))
            .state();
        Ok(Self {
            settings: settings.clone(),
            resolver: state.resolver(),
            unstarted: Mutex::new(Some(state)),
            stop: CancellationToken::new(),
        })
    }

    pub fn start(&self, journal: Journal) {
        let state = self.unstarted.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(mut state) = state else { return };
        let (domains, stop) = (self.settings.domains.join(", "), self.stop.clone());
        tokio::task::spawn_local(stop.run_until_cancelled_owned(async move {
            while let Some(step) = state.next().await {
                match step {
                    Ok(EventOk::DeployedNewCert) => {
                        journal.info(format_args!("obtained a certificate for {domains}"));
                    }
                    Ok(EventOk::DeployedCachedCert) => {
                        journal.info(format_args!("using the saved certificate for {domains}"));
                    }
                    Ok(_) => {}
                    Err(error) => {
                        journal.warn(format_args!("ACME for {domains} will be retried: {error}"));
                    }
                }
            }
        }));
    }

    pub fn covers(&self, name: &str) -> bool {
        self.settings.domains.iter().any(|domain| domain.eq_ignore_ascii_case(name))
    }
}

impl Drop for Renewal {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl fmt::Debug for Renewal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(out)
    }
}
