use crate::{Ambiguity, ExtractError, Limits, SiteHosts, WorkBudget};

/// What the parsers of one request share.
pub(crate) struct RequestState {
    pub limits: Limits,
    pub site_hosts: Option<SiteHosts>,
    pub work: WorkBudget,
    pub is_decided: bool,
    pub decompressed: u64,
    pub exceeded: Option<ExtractError>,
    pub ambiguity: Option<Ambiguity>,
    /// How many ambiguities have been noted.
    pub ambiguities: usize,
    /// A hash of all but the text that the sink's verdicts depend on.
    pub settings_key: Option<u64>,
    pub buffer_pool: Vec<Vec<u8>>,
}

impl RequestState {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            site_hosts: None,
            work: WorkBudget::new(),
            is_decided: false,
            decompressed: 0,
            exceeded: None,
            ambiguity: None,
            ambiguities: 0,
            settings_key: None,
            buffer_pool: Vec::new(),
        }
    }

    /// Adds to the budget for `bytes` that the client sent.
    pub fn earn(&mut self, bytes: usize) {
        if !self.is_decided {
            self.work.earn((bytes as u64).saturating_mul(self.limits.work.into()));
        }
    }

    pub fn outcome(&self) -> Result<(), ExtractError> {
        self.exceeded.or(self.work.is_exhausted().then_some(ExtractError::Work)).map_or(Ok(()), Err)
    }

    pub fn final_outcome(&self) -> Result<(), ExtractError> {
        self.outcome().and(self.ambiguity.map(ExtractError::Ambiguous).map_or(Ok(()), Err))
    }

    pub fn held_bytes(&self) -> usize {
        self.buffer_pool.iter().map(Vec::capacity).sum()
    }
}
