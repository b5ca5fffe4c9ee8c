use std::ops::Range;
use std::path::Path;

use bartizan_request::{Field, Limits};

use crate::cascade::Cascade;
use crate::{Class, Reader, Reads};

/// A trained model of any architecture.
pub enum Detector {
    Cascade(Cascade),
}

/// A span of a field that a detector takes for an attack.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub class: Class,
    /// Between 0 and 1.
    pub score: f32,
    /// Where in the field's text.
    pub span: Range<usize>,
}

impl Detector {
    /// The score from which a span is an attack at default settings, for every architecture.
    pub const THRESHOLD: f32 = 0.5;

    /// The default model, built into the binary.
    pub fn embedded() -> Self {
        Self::Cascade(Cascade::embedded())
    }

    pub fn load(path: &Path) -> std::io::Result<Self> {
        Err(std::io::Error::other(format!("{}: model files are not read yet", path.display())))
    }

    /// What whoever deploys this model should know that it leaves unread.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Cascade(_) => None,
        }
    }

    /// What turns one request into the fields that this model examines.
    pub fn reader(&self, limits: Limits) -> Reader {
        match self {
            Self::Cascade(_) => Reader::new(Reads::Fields, limits),
        }
    }

    /// Reports each span of `field` that scores `floor` or more.
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        match self {
            Self::Cascade(cascade) => cascade.examine(field, floor, report),
        }
    }
}
