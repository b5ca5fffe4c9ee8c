//! Which requests are learned from. Asking takes no lock and writes nothing.

use std::net::IpAddr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bartizan_profile::{Observation, client_key};

/// How often the budgets are refilled.
pub const PERIOD: Duration = Duration::from_mins(1);
/// In bytes of observations: the most that is saved up, and what a period adds to it.
const BURST: i32 = 8 << 20;
const PER_PERIOD: i32 = 1 << 20;
/// One client's part of that in a period, so that it cannot use up the others'.
const PER_CLIENT: i32 = 1 << 20;
/// Clients share so many counters.
const SLOTS: usize = 4096;

/// A token bucket over the size of what is observed. A quiet site never empties it, and so has all
/// its requests learned. On a busy one, learning takes a fixed amount of work.
pub struct Sampler {
    spent: AtomicI32,
    spent_by_client: Box<[AtomicI32; SLOTS]>,
}

impl Default for Sampler {
    fn default() -> Self {
        Self { spent: 0.into(), spent_by_client: Box::new([const { AtomicI32::new(0) }; SLOTS]) }
    }
}

impl Sampler {
    /// An endpoint that is well known gets only what the others leave over.
    pub fn admits(&self, client: Option<IpAddr>, is_well_known: bool) -> bool {
        self.spent.load(Relaxed) < if is_well_known { PER_PERIOD } else { BURST }
            && self.of_client(client.map(client_key)).load(Relaxed) < PER_CLIENT
    }

    /// Call it as soon as the request is read, so that few observations wait for a slow answer.
    pub fn charge_client(&self, observation: &Observation) {
        self.of_client(observation.client()).fetch_add(observation.size() as i32, Relaxed);
    }

    /// For one that is kept. A request that the site refused costs only its own client.
    pub fn charge(&self, observation: &Observation) {
        self.spent.fetch_add(observation.size() as i32, Relaxed);
    }

    /// Call it once a [`PERIOD`].
    pub fn refill(&self) {
        self.spent.fetch_sub(self.spent.load(Relaxed).min(PER_PERIOD), Relaxed);
        self.spent_by_client.iter().for_each(|spent| spent.store(0, Relaxed));
    }

    fn of_client(&self, key: Option<u64>) -> &AtomicI32 {
        &self.spent_by_client[key.unwrap_or(0) as usize % SLOTS]
    }
}

#[cfg(test)]
mod tests {
    use bartizan_profile::{Detail, Head, Observer};

    use super::*;

    #[test]
    fn neither_one_client_nor_a_known_endpoint_takes_the_share_of_the_others() {
        let sampler = Sampler::default();
        let send = |client: u8, is_well_known: bool| {
            let (client, mut taken) = (Some(IpAddr::from([192, 0, 2, client])), 0);
            let head = Head { host: b"", method: "GET", target: b"/" };
            while sampler.admits(client, is_well_known) {
                let observation = Observer::new(head, client, Detail::Shapes).finish();
                sampler.charge_client(&observation);
                sampler.charge(&observation);
                taken += 1;
            }
            taken
        };
        let share = send(1, false);
        assert!(share > 2000, "{share}");
        assert_eq!([send(2, true), send(2, false)], [0, share]);
        let rest: u32 = (3..20).map(|client| send(client, false)).sum();
        assert!((5 * share..=6 * share).contains(&rest), "{rest}");
        sampler.refill();
        assert!(send(1, false) >= share - 1);
    }
}
