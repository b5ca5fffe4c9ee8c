//! A cascade in a model file.

use std::borrow::Cow;
use std::num::NonZeroU8;

use bartizan_ml::{ModelError, ModelFile, Network};
use serde::{Deserialize, Serialize};

use super::Cascade;
use super::ensemble::Ensemble;
use super::lexicon::Roles;
use super::prefilter::{Prefilter, WEIGHTS};
use super::span_classifier::add_zero_weights;
use super::syntax::SyntaxClassifier;
use super::vocabulary::Vocabulary;
use crate::format;

/// The lexicon travels with the weights, so a later one does not change what a model does.
#[derive(Serialize, Deserialize)]
struct Settings {
    #[serde(rename = "judges")]
    members: NonZeroU8,
    #[serde(rename = "even_odds")]
    logit_bias: f32,
    words: Vec<(String, Roles)>,
    #[serde(default)]
    reads_short_values: bool,
    #[serde(default)]
    syntax: Option<SyntaxClassifier>,
}

impl Cascade {
    /// The architecture's name in model files and on the command line.
    pub const ARCHITECTURE: &str = "cascade";

    /// The default model, built into the binary.
    pub fn embedded() -> Self {
        Self::from_file(&Self::embedded_file()).expect("the tests open the embedded model")
    }

    pub(crate) fn embedded_file() -> ModelFile {
        let bytes = include_bytes!("../../models/cascade.safetensors");
        ModelFile::from_bytes(bytes, format::KIND, format::VERSION)
            .expect("the tests open the embedded model")
    }

    /// Reads a cascade from its model file.
    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        let Settings { members, logit_bias, words, reads_short_values, syntax } =
            file.settings()?;
        let mut file = Cow::Borrowed(file);
        if file.version == 1 {
            (0..members.get())
                .try_for_each(|index| add_zero_weights(file.to_mut(), index.into()))?;
        }
        let vocabulary = Vocabulary::new(words);
        let mut ensemble = Ensemble::new(members.get().into(), logit_bias, vocabulary.size(), 0);
        ensemble.members.iter_mut().try_for_each(|member| file.read_params(member.params_mut()))?;
        // Otherwise the first suspect request would wait for this.
        ensemble.members.iter().for_each(|member| _ = member.table());
        let weights: Box<[i8]> =
            file.get::<u8>("screen")?.into_iter().map(u8::cast_signed).collect();
        let weights = weights
            .try_into()
            .map_err(|_| ModelError::Damaged("the prefilter has the wrong size".to_owned()))?;
        Ok(Self {
            vocabulary,
            prefilter: Prefilter { weights },
            ensemble,
            syntax,
            reads_short_values,
        })
    }

    /// The cascade as a model file.
    pub fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(format::KIND, format::VERSION, Self::ARCHITECTURE);
        file.set_settings(&Settings {
            members: NonZeroU8::new(self.ensemble.members.len() as u8)
                .expect("an ensemble is not empty"),
            logit_bias: self.ensemble.logit_bias,
            words: self.vocabulary.words.clone(),
            reads_short_values: self.reads_short_values,
            syntax: self.syntax.clone(),
        });
        self.ensemble.members.iter().for_each(|member| file.put_params(member.params()));
        file.put("screen", &[WEIGHTS], &self.prefilter.weights.map(i8::cast_unsigned));
        file
    }
}
