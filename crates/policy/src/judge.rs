//! Judges requests that are already in memory, as those of logs and data sets are.

use std::net::IpAddr;

use bartizan_profile::{Detail, Observation};
use bartizan_request::Request;
use bartizan_request::target::split_absolute;

use crate::{Checks, Client, Conduct, Inspection, Policy, Route, Verdict};

impl Policy {
    /// The verdict on a request that is already in memory.
    pub fn judge(&self, request: &Request) -> Verdict {
        self.judge_from(request, None)
    }

    /// As [`judge`](Self::judge), with the exclusions and denials that name the client's network.
    pub fn judge_from(&self, request: &Request, client: Option<IpAddr>) -> Verdict {
        self.inspect(request, client, |route| Inspection::new(route).for_verdict()).finish()
    }

    /// What a request in memory can teach a profile, unless it is over a limit.
    pub fn observe(
        &self,
        request: &Request,
        client: Option<IpAddr>,
        detail: Detail,
    ) -> Option<Observation> {
        self.inspect(request, client, |route| Inspection::observing(route, detail))
            .conclusion()
            .observation
    }

    /// What a request in memory shows of its client, and what its site looks for.
    pub fn conduct(&self, request: &Request, client: Option<IpAddr>) -> (Conduct, Checks) {
        self.with_route(request, client, |route| {
            let conclusion = read(request, Inspection::new(route).for_verdict()).conclusion();
            (Conduct::of(route, Some(&conclusion)), route.site.behaviour)
        })
    }

    fn inspect(
        &self,
        request: &Request,
        client: Option<IpAddr>,
        start: impl FnOnce(&Route<'_>) -> Inspection,
    ) -> Inspection {
        read(request, self.with_route(request, client, start))
    }

    fn with_route<R>(
        &self,
        request: &Request,
        client: Option<IpAddr>,
        work: impl FnOnce(&Route<'_>) -> R,
    ) -> R {
        let header = request.header_pairs().find(|(name, _)| name.eq_ignore_ascii_case("host"));
        let (host, target) = split_absolute(&request.target)
            .unwrap_or((header.unwrap_or_default().1, &request.target));
        let client = client.map_or(Client::Unknown, Client::At);
        let headers = |at| {
            request.headers.get(at).map(|(name, value): &(String, Vec<u8>)| (&**name, &**value))
        };
        work(&self.route(&request.method, host, target, client).with_headers(&headers))
    }

    /// The verdict on a request whose one parameter is `value`.
    pub fn judge_value(&self, value: &[u8]) -> Verdict {
        Inspection::of_value(&self.route("GET", b"", b"/", Client::Unknown), value)
    }
}

fn read(request: &Request, mut inspection: Inspection) -> Inspection {
    inspection.head(&request.target, request.header_pairs());
    inspection.body(&request.body);
    inspection
}
