//! The policy's inspection, as the proxy's buffer drives it.

use bartizan_policy::{Conclusion, Inspection, Route, Verdict};
use bartizan_profile::Detail;

pub struct Inspector(pub Inspection);

impl Inspector {
    pub fn new(route: &Route<'_>, learns: bool) -> Self {
        Self(if learns {
            Inspection::observing(route, Detail::Shapes)
        } else {
            Inspection::new(route)
        })
    }
}

impl bartizan_proxy::Inspector for Inspector {
    /// `None` for the usual request, of which there is nothing to say.
    type Output = Option<Box<Conclusion>>;

    fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
    ) {
        self.0.head(target, headers);
    }

    fn body(&mut self, piece: &[u8]) {
        self.0.body(piece);
    }

    fn is_decided(&self) -> bool {
        self.0.is_decided()
    }

    fn held_bytes(&self) -> usize {
        self.0.held_bytes()
    }

    fn finish(self) -> Self::Output {
        match self.0.conclusion() {
            Conclusion {
                verdict: Verdict::Clean,
                near_miss: None,
                anomaly: None,
                observation: None,
                rules,
                counted: _,
                credentials: None,
                used_exclusions,
            } if rules.is_empty() && used_exclusions.is_empty() => None,
            conclusion => Some(Box::new(conclusion)),
        }
    }
}
