//! What the program's own requests to other servers share.

use std::error::Error;

use reqwest::ClientBuilder;

/// A client that follows no redirect.
pub fn http_client() -> ClientBuilder {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    ClientBuilder::new().redirect(reqwest::redirect::Policy::none())
}

/// The innermost error is the one that says what happened.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
