use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bartizan_ml::{ModelError, ModelFile};
use bartizan_request::{Field, Limits};
use serde_json::Value;

use crate::cascade::Cascade;
use crate::classifier::Classifier;
use crate::{Class, Reader, Reads};

/// A trained model of any architecture, and what its file says of it.
pub struct Detector {
    pub model: Model,
    /// Facts about how the model was made.
    pub provenance: BTreeMap<String, Value>,
}

pub enum Model {
    Cascade(Box<Cascade>),
    Classifier(Box<Classifier>),
}

/// What the audit found when a model was trained or repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audited {
    Clean,
    Backdoored,
    Never,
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

    /// Names the default model wherever a model's file can be named.
    pub const BUILT_IN: &str = "built-in";
    /// The entry of `provenance` that holds an audit.
    pub const AUDIT: &str = "audit";

    /// The default model, built into the binary.
    pub fn embedded() -> Self {
        Self::from_file(&Cascade::embedded_file()).expect("the tests open the embedded model")
    }

    pub fn load(path: &Path) -> Result<Self, LoadError> {
        if path.as_os_str() == Self::BUILT_IN {
            return Ok(Self::embedded());
        }
        let detector = ModelFile::load(path, Self::KIND, Self::VERSION)
            .and_then(|file| Self::from_file(&file));
        detector.map_err(|source| LoadError { path: path.to_owned(), source })
    }

    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        let model = match file.architecture.as_str() {
            Cascade::ARCHITECTURE => Model::Cascade(Box::new(Cascade::from_file(file)?)),
            _ => Model::Classifier(Box::new(Classifier::from_file(file)?)),
        };
        Ok(Self { model, provenance: file.provenance.clone() })
    }

    pub fn to_file(&self) -> ModelFile {
        let mut file = match &self.model {
            Model::Cascade(cascade) => cascade.to_file(),
            Model::Classifier(classifier) => classifier.to_file(),
        };
        file.provenance.extend(self.provenance.clone());
        file
    }

    pub fn architecture(&self) -> &'static str {
        match &self.model {
            Model::Cascade(_) => Cascade::ARCHITECTURE,
            Model::Classifier(classifier) => classifier.recipe().architecture.name(),
        }
    }

    pub fn audited(&self) -> Audited {
        match self.provenance.get(Self::AUDIT).and_then(|audit| audit["backdoored"].as_bool()) {
            Some(false) => Audited::Clean,
            Some(true) => Audited::Backdoored,
            None => Audited::Never,
        }
    }

    /// What whoever deploys this model should know that it leaves unread.
    pub fn warning(&self) -> Option<String> {
        match &self.model {
            Model::Cascade(_) => None,
            Model::Classifier(classifier) => classifier.warning(),
        }
    }

    pub fn reads(&self) -> Reads {
        match &self.model {
            Model::Cascade(_) => Reads::Fields,
            Model::Classifier(classifier) => classifier.recipe().reads,
        }
    }

    /// What turns one request into the fields that this model examines.
    pub fn reader(&self, limits: Limits) -> Reader {
        Reader::new(self.reads(), limits)
    }

    /// Reports each span of `field` that scores `floor` or more.
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        match &self.model {
            Model::Cascade(cascade) => cascade.examine(field, floor, report),
            Model::Classifier(classifier) => classifier.examine(field, floor, report),
        }
    }
}

impl From<Cascade> for Detector {
    fn from(cascade: Cascade) -> Self {
        Self { model: Model::Cascade(Box::new(cascade)), provenance: BTreeMap::new() }
    }
}

impl From<Classifier> for Detector {
    fn from(classifier: Classifier) -> Self {
        Self { model: Model::Classifier(Box::new(classifier)), provenance: BTreeMap::new() }
    }
}
