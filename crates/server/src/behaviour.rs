//! One request's part in its client's behaviour, and the challenge that may come of it.

use std::net::IpAddr;

use bartizan_event::Time;
use bartizan_policy::{Cause, Conduct, Hold, MissingPath, Mode, Route, Sender};
use bartizan_proxy::http::Head;

use crate::rejection::Rejection;
use crate::state::State;

/// A request from a client that can be challenged.
pub struct Tracked<'a> {
    state: &'a State,
    head: &'a Head<'a>,
    address: IpAddr,
    sender: Sender,
    now: Time,
    mode: Mode,
    /// Set once the request has gone on unchallenged, since only then does its answer count.
    unchallenged: Option<Conduct>,
}

impl<'a> Tracked<'a> {
    /// `None` for a client that is never challenged.
    pub fn new(
        state: &'a State,
        route: &Route<'_>,
        head: &'a Head<'a>,
        is_answer_seen: bool,
    ) -> Option<Self> {
        let (mut sender, address, now) = (Sender::of(route)?, route.client.address()?, Time::now());
        sender.pass = state.passes.check(address, head, now);
        sender.is_answer_seen = is_answer_seen;
        Some(Self { state, head, address, sender, now, mode: route.site.mode, unchallenged: None })
    }

    pub fn has_pass(&self) -> bool {
        self.state.tracker.has_pass(&self.sender)
    }

    /// Counts the request. Returns its challenge, if its client or its account is held.
    pub fn request(&mut self, conduct: Conduct) -> Option<Rejection> {
        let hold = self.state.tracker.request(&self.sender, &conduct, self.now);
        self.unchallenged = hold.is_none().then_some(conduct);
        if let (Some(Hold { cause, left }), Mode::Block) = (hold, self.mode)
            && cause != Cause::AccountGuessed
        {
            self.state.recorder.hold(self.address, cause.as_str(), self.now + left);
        }
        hold.map(Rejection::from)
    }

    pub fn answer(&self, status: u16) {
        let Some(conduct) = &self.unchallenged else { return };
        let headers = self.head.headers.iter().map(|header| (header.name, header.value));
        let missing = || MissingPath::of(&self.head.target, headers);
        self.state.tracker.answer(&self.sender, conduct, status, missing, self.now);
    }

    /// The token from which the client's browser makes a pass.
    pub fn token(&self) -> String {
        let ended = self.state.tracker.ended_passes(&self.sender);
        self.state.passes.token(self.address, self.head, ended, Time::now())
    }
}
