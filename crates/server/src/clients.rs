//! Banning clients and letting them in again, and whether a ban has any effect.

use std::net::IpAddr;
use std::sync::Arc;

use bartizan_event::Time;
use bartizan_policy::{Client, Mode, Policy};
use bartizan_store::{Store, StoredHold, Subnet};
use serde::{Serialize, Serializer};

use crate::Error;
use crate::deployment::Deployment;
use crate::sites::SiteStatus;

/// What decides who is let in.
pub struct ClientAdmin {
    /// The database.
    pub store: Store,
    /// It says who is allowed.
    pub policy: Arc<Policy>,
    /// In their modes.
    pub sites: Vec<SiteStatus>,
    /// It says which proxies are trusted.
    pub deployment: Arc<Deployment>,
}

/// Why no ban or hold of a client is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Exemption {
    #[error("it is a trusted proxy, which stands for the clients behind it")]
    TrustedProxy,
    #[error("it is allowed")]
    Allowed,
    #[error("no proxy is trusted to name clients (`trusted_proxies`)")]
    ClientsUnknown,
    #[error("every site is in monitor mode")]
    Monitoring,
}

/// A stored ban or hold.
#[derive(Clone, Serialize)]
pub struct Restriction {
    /// Its address, or the first of its /64.
    pub client: IpAddr,
    /// When it ends.
    pub until: Time,
    /// For a hold, what began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Why it has no effect, if it has none.
    pub not_enforced: Option<Exemption>,
}

/// How one client is treated now.
#[derive(Serialize)]
pub struct Standing {
    /// Whom it is about.
    pub client: Subnet,
    /// When its ban ends.
    pub banned_until: Option<Time>,
    /// Its hold.
    pub challenge: Option<StoredHold>,
    /// Why neither has any effect.
    pub not_enforced: Option<Exemption>,
    /// The stored entry that allows it.
    pub allowed_by: Option<Subnet>,
}

impl ClientAdmin {
    /// The bans, the latest end first.
    pub async fn bans(&self) -> Result<Vec<Restriction>, Error> {
        let bans = self.store.bans().await?.into_iter();
        Ok(bans.map(|(client, until)| self.restriction(client, until, None)).collect())
    }

    /// The holds, the latest end first.
    pub async fn challenges(&self) -> Result<Vec<Restriction>, Error> {
        let holds = self.store.holds().await?.into_iter();
        Ok(holds.map(|it| self.restriction(it.client, it.until, Some(it.cause))).collect())
    }

    /// All that applies to one client.
    pub async fn standing(&self, client: IpAddr) -> Result<Standing, Error> {
        let mut allowed = self.store.allowed().await?.into_iter().map(|it| it.client);
        Ok(Standing {
            client: client.into(),
            banned_until: self.store.ban_of(client).await?,
            challenge: self.store.hold_of(client).await?,
            not_enforced: self.exemption(client),
            allowed_by: allowed.find(|subnet| subnet.contains(client)),
        })
    }

    /// Bans one client, unless that could never be enforced. Says what holds now, and returns the
    /// ban's end if the client had no ban before.
    pub async fn ban(&self, clients: Subnet, until: Time) -> Result<(String, Option<Time>), Error> {
        let client = clients.client().ok_or(Error::BanOfNetwork(clients))?;
        let remark = match self.exemption(client) {
            Some(why @ Exemption::Monitoring) => format!(" That is not enforced while {why}."),
            Some(why) => return Err(Error::NeverBanned(clients, why)),
            None => String::new(),
        };
        let earlier = self.store.ban_of(client).await?;
        self.store.add_ban(client, until).await?;
        let outcome = match earlier.filter(|&earlier| earlier >= until) {
            Some(longer) => format!("{clients} is banned until {longer} already, and stays so."),
            None => format!("{clients} is banned until {until}."),
        };
        Ok((outcome + &remark, earlier.is_none().then_some(until)))
    }

    /// Ends the bans and holds of a client or a network, and returns them. With `seen`, it refuses
    /// if a ban ends later than that, since the operator has not seen that ban.
    pub async fn lift(
        &self,
        clients: Subnet,
        seen: Option<Time>,
    ) -> Result<Vec<Restriction>, Error> {
        let mut ended = [self.bans().await?, self.challenges().await?].concat();
        ended.retain(|it| clients.contains(it.client));
        if ended.iter().any(|it| it.cause.is_none() && seen.is_some_and(|seen| it.until > seen)) {
            return Err(bartizan_store::Error::Stale("this client has been banned anew").into());
        }
        // A hold is stored only once it has met a request, so the client may have one all the same.
        let named = ended.iter().map(|it| it.client).chain(clients.client());
        self.store.lift(&Vec::from_iter(named)).await?;
        Ok(ended)
    }

    /// Why a ban of this client would not be enforced.
    pub fn exemption(&self, client: IpAddr) -> Option<Exemption> {
        let (policy, deployment) = (&self.policy, &self.deployment);
        if deployment.trusts(client) {
            Some(Exemption::TrustedProxy)
        } else if policy.route("GET", b"", b"/", Client::At(client)).is_allowed() {
            Some(Exemption::Allowed)
        } else if !deployment.knows_clients() {
            Some(Exemption::ClientsUnknown)
        } else {
            self.sites
                .iter()
                .all(|site| site.mode == Mode::Monitor)
                .then_some(Exemption::Monitoring)
        }
    }

    fn restriction(&self, client: IpAddr, until: Time, cause: Option<String>) -> Restriction {
        Restriction { client, until, cause, not_enforced: self.exemption(client) }
    }
}

impl Standing {
    /// False where [`ClientAdmin::ban`] would refuse.
    pub fn can_be_banned(&self) -> bool {
        matches!(self.not_enforced, None | Some(Exemption::Monitoring))
    }
}

impl Serialize for Exemption {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
