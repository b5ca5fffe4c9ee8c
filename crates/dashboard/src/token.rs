//! The secret that opens the admin side.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::{env, fs};

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use subtle::ConstantTimeEq;

const FILE: &str = "admin-token";
/// Replicas that do not share a data directory share this.
const VARIABLE: &str = "BARTIZAN_ADMIN_TOKEN";
const SHORTEST: usize = 20;

/// The secret that signs the operator in.
pub struct Token(pub(crate) String);

impl Token {
    /// Makes one if there is none. Processes that start together end up with the same.
    pub fn of(data_dir: &Path) -> io::Result<Self> {
        match Self::existing(data_dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            found => return found,
        }
        fs::DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(file, "{}", random_text::<24>()?)?;
        _ = file.persist_noclobber(data_dir.join(FILE));
        Self::existing(data_dir)
    }

    /// The token that `serve` has made. It makes none.
    pub fn existing(data_dir: &Path) -> io::Result<Self> {
        let path = data_dir.join(FILE);
        let (source, text) = match env::var(VARIABLE) {
            Ok(text) => (VARIABLE.to_owned(), Ok(text)),
            Err(_) => (path.display().to_string(), fs::read_to_string(&path)),
        };
        let text =
            text.map_err(|error| io::Error::new(error.kind(), format!("{source}: {error}")))?;
        match text.trim() {
            text if text.len() >= SHORTEST => Ok(Self(text.to_owned())),
            _ => {
                Err(io::Error::other(format!("{source} must hold at least {SHORTEST} characters")))
            }
        }
    }

    /// Opening it signs a browser in.
    pub fn link(&self, mut admin: SocketAddr) -> String {
        if admin.ip().is_unspecified() {
            admin.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let query = serde_urlencoded::to_string([("token", &self.0)]).unwrap_or_default();
        format!("http://{admin}/sign-in?{query}")
    }

    pub(crate) fn is(&self, given: &str) -> bool {
        same(&self.0, given.trim())
    }

    pub(crate) fn sign(&self, purpose: &str, text: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes());
        hex(hmac::sign(&key, format!("{purpose} {text}").as_bytes()).as_ref())
    }
}

pub(crate) fn random_text<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| hex(&bytes)).map_err(|_| io::Error::other("the system gives no random numbers"))
}

pub(crate) fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
