//! Mistakes that no single value shows.

use std::collections::HashSet;

use crate::{Address, Config, ConfigError};

impl Config {
    /// What only a reverse proxy needs: somewhere to send each site's requests.
    pub fn check_upstreams(&self) -> Result<(), ConfigError> {
        let mut sites = self.site.iter().filter(|_| self.upstream.is_empty());
        sites.find(|site| site.get_ref().upstream.is_empty()).map_or(Ok(()), |site| {
            let problem = "this site has no upstream: add `upstream = \"http://127.0.0.1:3000\"`";
            Err(self.source.error_at(site.span().start, problem))
        })
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        self.check_sites()?;
        self.check_rules()?;
        let has_certificates = !self.certificate.is_empty() || self.acme.is_some();
        let is_listened_on = |address: Address| {
            let mut listeners = self.listen.iter().chain(self.listen_tls.iter());
            address.0.port() != 0 && listeners.any(|listener| *listener == address)
        };
        let header = self.client_header.as_deref().unwrap_or_default();
        let (key, problem) = if !self.listen_tls.is_empty() && !has_certificates {
            ("listen_tls", "TLS needs a certificate: add a [[certificate]] or an [acme] section")
        } else if self.listen_tls.is_empty() && has_certificates {
            let key = if self.acme.is_some() { "acme" } else { "certificate" };
            (key, "nothing listens for TLS: add `listen_tls = \"0.0.0.0:443\"` at the top")
        } else if self.admin.is_some_and(is_listened_on) {
            ("admin", "the site listens there too: give the dashboard another port")
        } else if self.mirror && self.forward_auth.is_some() {
            ("mirror", "`mirror` and `forward_auth` are different roles: remove one")
        } else if self.proxy_protocol && self.trusted_proxies.is_empty() {
            ("proxy_protocol", "name the load balancers that send it, in `trusted_proxies`")
        } else if self.server_limits.memory.0 < 1_000_000 {
            (
                "server_limits",
                "`memory` under 1 MB leaves no room for requests: write it as \"128 MiB\"",
            )
        } else if header.eq_ignore_ascii_case("forwarded") {
            ("client_header", "name a header that holds bare addresses, such as X-Forwarded-For")
        } else if self.admin_hosts.iter().any(|name| name.contains([':', '/', '*'])) {
            ("admin_hosts", "write each name as \"waf.example\", without a scheme, port or `*`")
        } else {
            return Ok(());
        };
        Err(self.source.error_on(key, problem))
    }

    fn check_sites(&self) -> Result<(), ConfigError> {
        let (mut places, mut names) = (HashSet::new(), HashSet::from(["default".to_owned()]));
        for spanned in &self.site {
            let site = spanned.get_ref();
            let path = site.path();
            let problem = if site.hosts.is_empty() && site.path.is_none() {
                "a site needs `hosts`, a `path` or both; settings for every request go at the top"
            } else if !site.host_names().all(|host| places.insert((host, path.clone()))) {
                "an earlier site has the same host and path: merge the two or give one a `path`"
            } else if !names.insert(site.name()) {
                "this site's name is taken: give it another `name`"
            } else {
                continue;
            };
            return Err(self.source.error_at(spanned.span().start, problem));
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), ConfigError> {
        let sites = || self.site.iter().map(|site| site.get_ref());
        let exclusions = self.exclude.iter().chain(sites().flat_map(|site| &site.exclude));
        let denials = self.deny.iter().chain(sites().flat_map(|site| &site.deny));
        let mut problems = exclusions
            .map(|rule| (rule.span(), rule.get_ref().problem()))
            .chain(denials.map(|rule| (rule.span(), rule.get_ref().problem())));
        let first = problems.find_map(|(span, why)| Some(self.source.error_at(span.start, why?)));
        first.map_or(Ok(()), Err)
    }
}
