use std::ops::Range;
use std::path::{Path, PathBuf};

use bartizan_ml::{ModelError, ModelFile};
use bartizan_request::{Field, Limits};

use crate::cascade::Cascade;
use crate::classifier::Classifier;
use crate::{Class, Reader, Reads};

/// A trained model of any architecture.
pub enum Detector {
    Cascade(Box<Cascade>),
    Classifier(Box<Classifier>),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the model {}", path.display())]
pub struct LoadError {
    pub path: PathBuf,
    pub source: ModelError,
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
    /// The kind and format version of every detector's model file.
    pub const KIND: &str = "request model";
    pub const VERSION: u32 = 1;

    /// The default model, built into the binary.
    pub fn embedded() -> Self {
        Self::Cascade(Box::new(Cascade::embedded()))
    }

    pub fn load(path: &Path) -> Result<Self, LoadError> {
        let detector = ModelFile::load(path, Self::KIND, Self::VERSION)
            .and_then(|file| Self::from_file(&file));
        detector.map_err(|source| LoadError { path: path.to_owned(), source })
    }

    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        Ok(match file.architecture.as_str() {
            Cascade::ARCHITECTURE => Self::Cascade(Box::new(Cascade::from_file(file)?)),
            _ => Self::Classifier(Box::new(Classifier::from_file(file)?)),
        })
    }

    /// What whoever deploys this model should know that it leaves unread.
    pub fn warning(&self) -> Option<String> {
        match self {
            Self::Cascade(_) => None,
            Self::Classifier(classifier) => classifier.warning(),
        }
    }

    /// What turns one request into the fields that this model examines.
    pub fn reader(&self, limits: Limits) -> Reader {
        match self {
            Self::Cascade(_) => Reader::new(Reads::Fields, limits),
            Self::Classifier(classifier) => Reader::new(classifier.recipe().reads, limits),
        }
    }

    /// Reports each span of `field` that scores `floor` or more.
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        match self {
            Self::Cascade(cascade) => cascade.examine(field, floor, report),
            Self::Classifier(classifier) => classifier.examine(field, floor, report),
        }
    }
}
