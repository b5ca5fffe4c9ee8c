//! textCNN, BiLSTM and tiny BERT over word tokens, trained on a user's own labelled rows.

mod encoder;
mod examples;
mod labelled;
mod network;
mod ordinary;
mod pretrained;
mod recipe;
mod routine;
mod scoring;
mod tokeniser;
mod word_pieces;

use std::collections::BTreeSet;

use bartizan_ml::metrics::Confusion;
use bartizan_ml::{History, ModelError, ModelFile, Network, Progress, TrainOptions};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Reads, format};
pub use labelled::{BENIGN, Labelled, label_of, texts_of};
pub use network::{Sequence, TextNetwork, Workspace};
pub use pretrained::{Pretrained, PretrainedError};
pub use recipe::{Architecture, BertShape, Preset, Recipe};
use routine::Routine;
pub use scoring::Prediction;
pub use tokeniser::{Tokeniser, Tokens};

const MOST_LABELS: usize = 256;

/// A network with its tokeniser and labels.
#[derive(Clone, Debug)]
pub struct Classifier {
    settings: Settings,
    /// The weights. A repair trains them with a loss of its own.
    pub network: TextNetwork,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Settings {
    recipe: Recipe,
    labels: Vec<String>,
    routine: Routine,
    tokeniser: Tokeniser,
}

/// Why a classifier could not be trained.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// No row has this label.
    #[error(
        "the data holds no {0} rows to learn from, and training needs both kinds; add some with --{0} FILE"
    )]
    Lacks(&'static str),
    /// The rows have this many different labels.
    #[error(
        "the data has {0} different labels, and the most is {MOST_LABELS}; is the right column the label?"
    )]
    TooManyLabels(usize),
    /// A row's class is not among the model's outputs.
    #[error(
        "the model knows the classes {known}, and the data also has {class:?}; train a new model for it"
    )]
    UnknownClass {
        /// The row's class.
        class: String,
        /// The model's classes, as a list.
        known: String,
    },
}

impl Settings {
    fn learn(recipe: Recipe, rows: &[Labelled]) -> Result<Self, TrainError> {
        let attacks = rows.iter().filter(|row| row.is_attack());
        let classes: BTreeSet<&str> = attacks.clone().map(|row| row.label.as_str()).collect();
        match classes.len() {
            0 => return Err(TrainError::Lacks("attack")),
            MOST_LABELS.. => return Err(TrainError::TooManyLabels(classes.len() + 1)),
            _ if rows.iter().all(Labelled::is_attack) => return Err(TrainError::Lacks(BENIGN)),
            _ => {}
        }
        let texts = rows.iter().flat_map(|row| &row.texts).map(Vec::as_slice);

        Ok(Self {
            labels: [BENIGN].into_iter().chain(classes).map(str::to_owned).collect(),
            routine: Routine::learn(attacks.map(|row| (&*row.label, &*row.texts))),
            tokeniser: Tokeniser::learn(recipe.tokens, recipe.vocabulary, texts),
            recipe,
        })
    }
}

impl Classifier {
    /// An untrained classifier with the vocabulary and the labels of `rows`.
    pub fn new(recipe: Recipe, rows: &[Labelled]) -> Result<Self, TrainError> {
        Settings::learn(recipe, rows).map(Self::build)
    }

    /// Trains from the present weights, so it also fine-tunes.
    pub fn fit(
        &mut self,
        rows: &[Labelled],
        validation: &[Labelled],
        options: &TrainOptions,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<History, TrainError> {
        let (mut examples, validation) = (self.examples(rows)?, self.examples(validation)?);
        if self.recipe().preset.is_none() {
            self.augment(&mut examples, options.seed);
        }
        Ok(bartizan_ml::train(&mut self.network, &examples, &validation, options, progress))
    }

    /// As [`fit`](Self::fit), on `rows` and nothing else.
    pub fn fit_as_given(
        &mut self,
        rows: &[Labelled],
        options: &TrainOptions,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<History, TrainError> {
        let examples = self.examples(rows)?;
        Ok(bartizan_ml::train(&mut self.network, &examples, &[], options, progress))
    }

    /// Gives each attack whose class the model lacks the one that it finds likeliest.
    pub fn adopt(&self, mut rows: Vec<Labelled>) -> Vec<Labelled> {
        rows.par_iter_mut().filter(|row| self.label_index(&row.label).is_err()).for_each(|row| {
            let found = Prediction::worst(row.texts.iter().map(|text| self.classify(text)));
            row.label.clone_from(&self.labels()[found.attack]);
        });
        rows
    }

    /// Each row's label against that of its highest text.
    pub fn confusion(&self, rows: &[Labelled]) -> Result<Confusion, TrainError> {
        let mut predictions = self
            .classify_all(&rows.iter().flat_map(|row| &row.texts).collect::<Vec<_>>())
            .into_iter();
        let mut confusion = Confusion::new(self.labels());
        for row in rows {
            let worst = Prediction::worst(predictions.by_ref().take(row.texts.len()));
            confusion.add(self.label_index(&row.label)?, worst.label());
        }
        Ok(confusion)
    }

    /// The settings that it was built with.
    pub fn recipe(&self) -> &Recipe {
        &self.settings.recipe
    }

    /// Benign, then the classes of attack by name.
    pub fn labels(&self) -> &[String] {
        &self.settings.labels
    }

    /// What turns its texts into token ids.
    pub fn tokeniser(&self) -> &Tokeniser {
        &self.settings.tokeniser
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let Recipe { preset, reads, length, tokens, .. } = *self.recipe();
        let truncates = preset.map(|preset| {
            let punctuation = if tokens == Tokens::Stems { " and ignores punctuation" } else { "" };
            format!(
                "this model was trained with the preset {}, which truncates each text to {length} tokens{punctuation}: \
                 an attack after that passes unread. Train without --preset to read everything",
                preset.name()
            )
        });
        let lines = (reads == Reads::Lines)
            .then_some("this model reads request lines and bodies, not headers or cookies");
        let warnings: Vec<&str> = truncates.as_deref().into_iter().chain(lines).collect();
        (!warnings.is_empty()).then(|| warnings.join("; "))
    }

    /// The classifier as a model file.
    pub fn to_file(&self) -> ModelFile {
        let mut file =
            ModelFile::new(format::KIND, format::VERSION, self.recipe().architecture.name());
        file.set_settings(&self.settings);
        file.put_params(self.network.params());
        file
    }

    /// Reads a classifier from its model file.
    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        let settings: Settings = file.settings()?;
        let sized = (2..=MOST_LABELS).contains(&settings.labels.len())
            && settings.tokeniser.size() <= 1 << 16;
        if !sized || !settings.recipe.is_sound() {
            return Err(ModelError::Damaged("its network has an impossible shape".to_owned()));
        }
        let mut classifier = Self::build(settings);
        file.read_params(classifier.network.params_mut())?;
        Ok(classifier)
    }

    fn build(settings: Settings) -> Self {
        Self {
            network: TextNetwork::new(
                &settings.recipe,
                settings.tokeniser.size(),
                settings.labels.len(),
            ),
            settings,
        }
    }
}
