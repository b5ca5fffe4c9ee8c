//! What each client has been doing: scanning, or guessing passwords. docs/behaviour.md has the rules.
//!
//! A request's [`Conduct`] and its answer earn points. A client with too many recent ones is put
//! under a [`Hold`], during which it is challenged unless it shows a pass.

mod checks;
mod conduct;
mod evidence;
mod missing;
mod sign_in;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::time::Duration;

use bartizan_event::{Time, subscriber};
use bartizan_request::is_private;
use serde::Deserialize;

use crate::table::{Table, digest};
use crate::{Client, Mode, Route};
pub use checks::{Checks, ChecksTable};
pub use conduct::Conduct;
use evidence::{Evidence, Sign};
pub use missing::MissingPath;
use sign_in::Attempt;
pub use sign_in::{Credentials, CredentialsReader};

/// The points at which a client is scanning.
const SCANNING_POINTS: u32 = 24;
/// The points that a client may spend on signing in.
const SIGN_IN_POINTS: u32 = 16;
/// The different passwords for one account, from any clients, at which the account is held.
const ACCOUNT_PASSWORDS: u32 = 10;

/// The length of a first hold. Each further offence makes the next one longer by as much.
const HOLD: Duration = Duration::from_mins(10);
const LONGEST_HOLD: Duration = Duration::from_hours(1);
/// Offences are forgotten this long after the last hold has ended.
const OFFENCES_KEPT: Duration = Duration::from_hours(24);

/// Why a request is challenged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Its client sent several different attacks, probes or missing paths.
    Scanning,
    /// Its client asked for a trap.
    Trap,
    /// Its client tried many passwords or accounts.
    Guessing,
    /// Many passwords were tried for its account.
    AccountGuessed,
}

impl Cause {
    const ALL: [Self; 4] = [Self::Scanning, Self::Trap, Self::Guessing, Self::AccountGuessed];

    /// Its name in the database.
    pub fn as_str(self) -> &'static str {
        ["scanning", "trap", "guessing", "account_guessed"][self as usize]
    }

    /// Whether it is a kind of guessing, and not of scanning.
    pub fn is_guessing(self) -> bool {
        matches!(self, Self::Guessing | Self::AccountGuessed)
    }
}

/// A time during which requests without a pass are challenged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    /// What began it.
    pub cause: Cause,
    /// How long it has still to run.
    pub left: Duration,
}

/// Who sent a request, and how its site treats clients.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    /// The id of the valid pass that the request showed.
    pub pass: Option<u64>,
    /// False where another proxy forwards the request, so that [`Tracker::answer`] is never called.
    pub is_answer_seen: bool,
    /// The digest of its address and the mode.
    key: u64,
    checks: Checks,
    /// Sites that only monitor have counts of their own, so they never cause a challenge.
    is_monitored: bool,
}

impl Sender {
    /// `None` for a client that is never challenged, since it is allowed or may stand for everyone.
    pub fn of(route: &Route<'_>) -> Option<Self> {
        let Client::At(address) = route.client else { return None };
        let is_exempt = is_private(address) || route.is_allowed();
        (!is_exempt).then(|| Self::new(address, route.site.behaviour, route.site.mode))
    }

    /// Any client, even one that is never challenged.
    pub fn new(address: IpAddr, checks: Checks, mode: Mode) -> Self {
        let is_monitored = mode == Mode::Monitor;
        let key = digest((subscriber(address), is_monitored));
        Self { pass: None, is_answer_seen: true, key, checks, is_monitored }
    }

    fn heeds(&self, cause: Cause) -> bool {
        match cause {
            Cause::Scanning => self.checks.scanning,
            Cause::Trap => true,
            Cause::Guessing | Cause::AccountGuessed => self.checks.guessing,
        }
    }

    fn key_of(&self, pass_or_account: u64) -> u64 {
        pass_or_account ^ u64::from(self.is_monitored)
    }
}

/// The recent behaviour of every client. It outlives reloads.
///
/// Holds have a table of their own, so a flood of addresses that earn a point each frees nobody.
#[derive(Default)]
pub struct Tracker {
    /// By address, or by pass.
    scanning: Table<Evidence>,
    /// By address, by pass, or by account.
    guessing: Table<Evidence>,
    /// By address, or by account.
    offences: Table<Offences>,
    ended_passes: Table<()>,
    /// The credentials that each client sent while their account was not held.
    familiar: Table<()>,
}

#[derive(Default)]
struct Offences {
    /// For each [`Cause`].
    held_until: [Time; 4],
    count: u32,
    ended_passes: u32,
}

impl Tracker {
    /// Counts a request, and says why it is challenged, if it is.
    pub fn request(&self, sender: &Sender, conduct: &Conduct, now: Time) -> Option<Hold> {
        if let Some(signs) = conduct.attack {
            self.count_scanning(sender, &signs, now);
        }
        if conduct.is_trapped {
            self.offend(sender, Cause::Trap, now);
        }
        // Parallel guesses would all be through before the first answer, so forms count at once.
        let counted = [conduct.form, conduct.basic.filter(|_| !sender.is_answer_seen)];
        counted.iter().flatten().for_each(|attempt| self.count_attempt(sender, attempt, now));

        if !self.has_pass(sender) {
            let mut attempts = conduct.form.iter().chain(&conduct.basic);
            let hold = self.hold(sender, sender.key, now);
            let hold = hold.or_else(|| attempts.find_map(|it| self.account_hold(sender, it, now)));
            if hold.is_some() {
                return hold;
            }
        }
        conduct.form.inspect(|attempt| self.count_for_account(sender, attempt, now));
        None
    }

    /// Counts the answer to a request that was not challenged. `missing` is asked only after a 404.
    pub fn answer(
        &self,
        sender: &Sender,
        conduct: &Conduct,
        status: u16,
        missing: impl FnOnce() -> Option<MissingPath>,
        now: Time,
    ) {
        match (status, &conduct.form) {
            (404, _) => _ = missing().map(|path| self.count_scanning(sender, &[path.0], now)),
            (200..300 | 304, _) => _ = self.scanning.with(self.subject(sender), Evidence::forgive),
            (302 | 303, Some(attempt)) if attempt.account.is_none() => {
                self.guessing.with(self.subject(sender), |it| it.lighten(attempt.id));
            }
            _ => {}
        }
        match (status, conduct) {
            // Basic credentials come with every request, so only those that are refused count.
            (401 | 403, Conduct { basic: Some(attempt), .. }) => {
                self.count_attempt(sender, attempt, now);
                self.count_for_account(sender, attempt, now);
            }
            // No application answers a wrong password so. An API that creates accounts does.
            (201 | 204, Conduct { form: Some(attempt), .. }) => {
                self.guessing.with(self.subject(sender), |it| it.withdraw(attempt.id));
            }
            _ => {}
        }
    }

    /// Ends a client's holds, and forgets what it has done.
    pub fn release(&self, client: IpAddr) {
        for mode in [Mode::Block, Mode::Monitor] {
            let key = Sender::new(client, Checks::default(), mode).key;
            self.offences.remove(key);
            self.scanning.remove(key);
            self.guessing.remove(key);
        }
    }

    /// Goes on with a hold from before a restart.
    pub fn resume(&self, client: IpAddr, cause: Cause, until: Time) {
        let key = Sender::new(client, Checks::default(), Mode::Block).key;
        self.offences.upsert(key, |offences| offences.held_until[cause as usize] = until);
    }

    /// Whether the sender showed a pass that has not ended.
    pub fn has_pass(&self, sender: &Sender) -> bool {
        sender.pass.is_some_and(|pass| !self.ended_passes.contains(sender.key_of(pass)))
    }

    /// How many passes of the sender's address have ended because their holders went on.
    pub fn ended_passes(&self, sender: &Sender) -> u32 {
        self.offences.with(sender.key, |it| it.ended_passes).unwrap_or(0)
    }

    /// A pass has counts of its own, so others at its address cannot end it.
    fn subject(&self, sender: &Sender) -> u64 {
        sender.pass.filter(|_| self.has_pass(sender)).map_or(sender.key, |it| sender.key_of(it))
    }

    fn count_scanning(&self, sender: &Sender, signs: &[Sign], now: Time) {
        let add = |evidence: &mut Evidence| evidence.reaches(SCANNING_POINTS, signs, now);
        if sender.checks.scanning && self.scanning.upsert(self.subject(sender), add) {
            self.offend(sender, Cause::Scanning, now);
        }
    }

    fn count_attempt(&self, sender: &Sender, attempt: &Attempt, now: Time) {
        if !sender.checks.guessing {
            return;
        }
        // A script that earns pass after pass gets fewer tries with each, down to one.
        let ended = if self.has_pass(sender) { self.ended_passes(sender).min(3) } else { 0 };
        let add = |evidence: &mut Evidence| {
            let is_first = attempt.account.is_some_and(|it| !evidence.has_group(it as u32, now));
            let sign = attempt.sign(if is_first { 1 } else { 2 });
            evidence.reaches((SIGN_IN_POINTS >> ended) + 1, &[sign], now)
        };
        if self.guessing.upsert(self.subject(sender), add) {
            self.offend(sender, Cause::Guessing, now);
        }
    }

    fn count_for_account(&self, sender: &Sender, attempt: &Attempt, now: Time) {
        let Some(account) = attempt.account.filter(|_| sender.checks.guessing) else { return };
        let key = sender.key_of(account);
        if self.guessing.upsert(key, |it| it.reaches(ACCOUNT_PASSWORDS, &[attempt.sign(1)], now)) {
            self.offences.upsert(key, |offences| offences.add(Cause::AccountGuessed, now));
        }
    }

    /// The account's owner goes on, if it signed in from this address before the guessing began.
    fn account_hold(&self, sender: &Sender, attempt: &Attempt, now: Time) -> Option<Hold> {
        let account = attempt.account.filter(|_| sender.checks.guessing)?;
        let habit = digest((sender.key, attempt.id));
        let hold = self.hold(sender, sender.key_of(account), now);
        if hold.is_none() {
            self.familiar.insert(habit, ());
        }
        hold.filter(|_| !self.familiar.contains(habit))
    }

    /// Holds the sender's address, and ends its pass.
    fn offend(&self, sender: &Sender, cause: Cause, now: Time) {
        let pass = sender.pass.filter(|_| self.has_pass(sender));
        pass.inspect(|&pass| self.ended_passes.insert(sender.key_of(pass), ()));
        self.offences.upsert(sender.key, |offences| {
            offences.add(cause, now);
            offences.ended_passes = offences.ended_passes.saturating_add(pass.is_some().into());
        });
    }

    /// The hold that ends last.
    fn hold(&self, sender: &Sender, key: u64, now: Time) -> Option<Hold> {
        let held_until = self.offences.with(key, |offences| offences.held_until)?;
        let ends = Cause::ALL.into_iter().zip(held_until);
        let running = ends.filter(|&(cause, end)| end > now && sender.heeds(cause));
        running.max_by_key(|&(_, end)| end).map(|(cause, end)| Hold { cause, left: end.since(now) })
    }
}

impl Offences {
    fn add(&mut self, cause: Cause, now: Time) {
        if self.held_until.iter().all(|&end| end + OFFENCES_KEPT < now) {
            *self = Self::default();
        }
        self.count = self.count.saturating_add(1);
        self.held_until[cause as usize] = now + HOLD.saturating_mul(self.count).min(LONGEST_HOLD);
    }
}
