use bartizan_ml::TrainOptions;
use serde::{Deserialize, Serialize};

use super::Tokens;
use crate::Reads;

/// The kind of a classifier's network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Architecture {
    /// Convolutions over 3, 4 and 5 tokens.
    TextCnn,
    /// An LSTM in each direction.
    Bilstm,
    /// Two transformer blocks.
    TinyBert,
}

impl Architecture {
    /// Every architecture.
    pub const ALL: [Self; 3] = [Self::TextCnn, Self::Bilstm, Self::TinyBert];

    /// Its name in model files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::TextCnn => "text-cnn",
            Self::Bilstm => "bilstm",
            Self::TinyBert => "tiny-bert",
        }
    }
}

/// A paper's settings, in place of those that work best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Preset {
    /// The BiLSTM payload classifier.
    #[serde(rename = "paper-001")]
    Paper001,
    /// The detectors of the paper on backdoors.
    #[serde(rename = "paper-000")]
    Paper000,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 2] = [Self::Paper001, Self::Paper000];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Paper001 => "paper-001",
            Self::Paper000 => "paper-000",
        }
    }
}

/// Everything about a classifier that is chosen before it sees data.
///
/// Without a preset, a long text is read in overlapping windows and a sequence is pooled by its highest values. With
/// one, as in the papers, it is cut at `length` and pooled by its ends. A pretrained BERT is always pooled by its first token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The kind of network.
    pub architecture: Architecture,
    /// The paper whose settings these are, if any.
    pub preset: Option<Preset>,
    /// What counts as one text.
    pub reads: Reads,
    /// How a text is cut into tokens.
    pub tokens: Tokens,
    /// The most token ids.
    pub vocabulary: u16,
    /// The most tokens in one sequence.
    pub length: usize,
    /// The width of a token's vector.
    pub embedding: usize,
    /// Filters of each width, units in each direction, or the width between a transformer's feed-forward layers.
    pub hidden: usize,
    /// The share of units dropped in training.
    pub dropout: f32,
    /// The shape of a pretrained BERT, if the network started from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pretrained: Option<BertShape>,
    /// The optimiser's settings.
    pub training: TrainOptions,
}

/// The sizes of a BERT, beside its two widths.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BertShape {
    /// The number of transformer blocks.
    pub blocks: usize,
    /// The number of attention heads.
    pub heads: usize,
    /// What layer normalisation adds to each variance.
    pub epsilon: f32,
}

impl Recipe {
    /// A paper's settings for `architecture`, or without a preset those that work best.
    pub fn new(architecture: Architecture, preset: Option<Preset>) -> Self {
        let bert = architecture == Architecture::TinyBert;
        let best = Self {
            architecture,
            preset,
            reads: Reads::Fields,
            tokens: Tokens::Shapes,
            vocabulary: 8000,
            length: 128,
            embedding: if architecture == Architecture::TextCnn { 32 } else { 64 },
            hidden: if bert { 128 } else { 64 },
            dropout: if bert { 0.1 } else { 0.3 },
            pretrained: None,
            training: TrainOptions {
                epochs: if bert { 8 } else { 10 },
                learning_rate: if bert { 0.002 } else { 0.008 },
                decay: true,
                weight_decay: if bert { 0.01 } else { 0.1 },
                clip: Some(1.0),
                patience: Some(4),
                ..TrainOptions::default()
            },
        };
        match preset {
            None => best,
            Some(Preset::Paper001) => Self {
                tokens: Tokens::Stems,
                vocabulary: 5000,
                length: 100,
                embedding: 40,
                hidden: 100,
                training: TrainOptions {
                    epochs: 30,
                    batch_size: 128,
                    learning_rate: if bert { 0.001 } else { 0.01 },
                    ..TrainOptions::default()
                },
                ..best
            },
            Some(Preset::Paper000) => Self {
                reads: Reads::Lines,
                tokens: Tokens::Words,
                vocabulary: 2000,
                length: 256,
                embedding: 60,
                hidden: if bert { 240 } else { 60 },
                training: TrainOptions {
                    epochs: if bert { 70 } else { 30 },
                    learning_rate: if bert { 0.001 } else { 0.01 },
                    patience: Some(if bert { 10 } else { 5 }),
                    ..TrainOptions::default()
                },
                ..best
            },
        }
    }

    /// The training options for this many rows. Without a preset, few rows get more epochs, or training would end
    /// before it had taken enough steps to learn.
    pub fn training_for(&self, rows: usize) -> TrainOptions {
        const LEAST_STEPS: usize = 300;
        let mut options = self.training.clone();
        if self.preset.is_none() {
            options.epochs =
                options.epochs.max(LEAST_STEPS / rows.div_ceil(options.batch_size).max(1));
            options.patience = Some(options.epochs / 2);
        }
        options
    }

    /// For a tiny BERT: the pretrained model's shape, or else our own.
    pub(super) fn bert(&self) -> BertShape {
        self.pretrained.unwrap_or(BertShape { blocks: 2, heads: 4, epsilon: 1e-5 })
    }

    /// Whether a network of this shape can be built, in reasonable memory.
    pub(super) fn is_sound(&self) -> bool {
        let BertShape { blocks, heads, epsilon } = self.bert();
        let sizes = [self.length, self.embedding, self.training.batch_size];
        let most_hidden = if self.pretrained.is_some() { 4096 } else { 1024 };
        sizes.iter().all(|size| (4..=1024).contains(size))
            && (4..=most_hidden).contains(&self.hidden)
            && (1..=12).contains(&blocks)
            && self.embedding.is_multiple_of(heads)
            && epsilon > 0.0
    }
}
