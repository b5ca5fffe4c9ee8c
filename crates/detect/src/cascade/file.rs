//! A cascade in a model file.

use std::num::NonZeroU8;

use bartizan_ml::{ModelError, ModelFile, Network};
use serde::{Deserialize, Serialize};

use super::Cascade;
use super::lexicon::Roles;
use super::panel::Panel;
use super::screen::{Screen, WEIGHTS};
use super::vocabulary::Vocabulary;
use crate::Detector;

/// The lexicon travels with the weights, so a later one does not change what a model does.
#[derive(Serialize, Deserialize)]
struct Settings {
    judges: NonZeroU8,
    even_odds: f32,
    words: Vec<(String, Roles)>,
}

impl Cascade {
    pub const ARCHITECTURE: &str = "cascade";

    pub fn embedded() -> Self {
        Self::from_file(&Self::embedded_file()).expect("the tests open the embedded model")
    }

    pub(crate) fn embedded_file() -> ModelFile {
        let bytes = include_bytes!("../../models/cascade.safetensors");
        ModelFile::from_bytes(bytes, Detector::KIND, Detector::VERSION)
            .expect("the tests open the embedded model")
    }

    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        let Settings { judges, even_odds, words } = file.settings()?;
        let vocabulary = Vocabulary::new(words);
        let mut panel = Panel::new(judges.get().into(), even_odds, vocabulary.size(), 0);
        panel.judges.iter_mut().try_for_each(|judge| file.read_params(judge.params_mut()))?;
        let weights: Box<[i8]> =
            file.get::<u8>("screen")?.into_iter().map(u8::cast_signed).collect();
        let weights = weights
            .try_into()
            .map_err(|_| ModelError::Damaged("the screen has the wrong size".to_owned()))?;
        Ok(Self { vocabulary, screen: Screen { weights }, panel })
    }

    pub fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(Detector::KIND, Detector::VERSION, Self::ARCHITECTURE);
        file.set_settings(&Settings {
            judges: NonZeroU8::new(self.panel.judges.len() as u8).expect("a panel has a judge"),
            even_odds: self.panel.even_odds,
            words: self.vocabulary.words.clone(),
        });
        self.panel.judges.iter().for_each(|judge| file.put_params(judge.params()));
        file.put("screen", &[WEIGHTS], &self.screen.weights.map(i8::cast_unsigned));
        file
    }
}
