//! Reads a Hugging Face BERT folder into our own layers.

use std::path::{Path, PathBuf};

use bartizan_ml::{Network, Params, Rng, TrainOptions};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use super::tokeniser::{START, UNKNOWN};
use super::word_pieces::{UNKNOWN_PIECE, WordPieces};
use super::{
    Architecture, BertShape, Classifier, Labelled, Preset, Recipe, Settings, TextNetwork, Tokens,
    TrainError,
};

const CONFIG: &str = "config.json";
const VOCABULARY: &str = "vocab.txt";
const WEIGHTS: &str = "model.safetensors";
const MOST_PIECES: usize = 65_000;

/// A pretrained BERT, ready to be fine-tuned as a classifier.
pub struct Pretrained {
    recipe: Recipe,
    pieces: WordPieces,
    /// Its output layer is not pretrained.
    network: TextNetwork,
}

/// A file of a BERT folder that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as part of a pretrained BERT", path.display())]
pub struct PretrainedError {
    /// The file.
    pub path: PathBuf,
    source: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it is no whole safetensors file; a clone without Git LFS holds only a pointer to one")]
    NotSafetensors(#[from] safetensors::SafeTensorError),
    #[error(transparent)]
    Pieces(#[from] tokenizers::Error),
    #[error("its {key} is {found:?}, and only {supported:?} is supported")]
    Unsupported { key: &'static str, found: String, supported: &'static str },
    #[error(
        "the most is 12 layers, a hidden size of 1,024 that the heads divide, and an intermediate size of 4,096"
    )]
    Shape,
    #[error("it has {0} lines, and the most is {MOST_PIECES}")]
    TooManyPieces(usize),
    #[error("it lacks {0}")]
    Lacks(String),
    #[error("{0} is not finite 32-bit floats in the shape that {CONFIG} and {VOCABULARY} give")]
    Tensor(String),
}

#[derive(Deserialize)]
struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    max_position_embeddings: usize,
    layer_norm_eps: Option<f32>,
}

impl Pretrained {
    /// The files that it reads.
    pub const FILES: [&str; 3] = [CONFIG, VOCABULARY, WEIGHTS];

    /// Reads a Hugging Face folder. `preset` gives the settings that BERT does not fix.
    pub fn load(folder: &Path, preset: Option<Preset>) -> Result<Self, PretrainedError> {
        let recipe = read(folder, CONFIG, |bytes| recipe_for(bytes, preset))?;
        let (pieces, lines) = read(folder, VOCABULARY, vocabulary)?;
        let mut network = TextNetwork::new(&recipe, pieces.pieces.len(), 2);
        read(folder, WEIGHTS, |bytes| {
            let tensors = Tensors(SafeTensors::deserialize(bytes)?);
            tensors.read_embeddings(&recipe, &lines, network.params_mut())?;
            tensors.read_layers(recipe.bert().blocks, network.params_mut())
        })?;
        Ok(Self { recipe, pieces, network })
    }

    /// The settings for fine-tuning it. Those that are not its shape may be changed.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Tells its weights from another model's.
    pub fn checksum(&self) -> u32 {
        self.network.params().checksum()
    }
}

impl Classifier {
    /// As [`new`](Self::new), with the pieces and the weights of a `pretrained` BERT, if there is one, under a new output
    /// layer. `recipe` must then have the shape of [its own](Pretrained::recipe).
    pub fn starting_from(
        pretrained: Option<&Pretrained>,
        recipe: Recipe,
        rows: &[Labelled],
    ) -> Result<Self, TrainError> {
        let Some(pretrained) = pretrained else { return Self::new(recipe, rows) };
        let settings = Settings::learn(recipe, rows)?;
        let tokeniser = settings.tokeniser.with_pieces(pretrained.pieces.clone());
        let mut classifier = Self::build(Settings { tokeniser, ..settings });
        let (from, to) = (pretrained.network.params(), classifier.network.params_mut());
        let output = from.find("output.weight");
        for id in from.ids().take_while(|&id| Some(id) != output) {
            to.values_mut(id).copy_from_slice(from.get(id).values());
        }
        Ok(classifier)
    }
}

fn read<T>(
    folder: &Path,
    name: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, Cause>,
) -> Result<T, PretrainedError> {
    let path = folder.join(name);
    let bytes = std::fs::read(&path).map_err(Cause::from);
    let parsed =
        bytes.and_then(|bytes| parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)));
    parsed.map_err(|source| PretrainedError { path, source })
}

fn recipe_for(config: &[u8], preset: Option<Preset>) -> Result<Recipe, Cause> {
    let config: serde_json::Value = serde_json::from_slice(config)?;
    for (key, supported) in
        [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")]
    {
        if let Some(found) = config[key].as_str().filter(|found| *found != supported) {
            return Err(Cause::Unsupported { key, found: found.to_owned(), supported });
        }
    }
    let config = Config::deserialize(config)?;
    let usual = Recipe::new(Architecture::TinyBert, preset);
    let recipe = Recipe {
        tokens: Tokens::Pieces,
        length: usual.length.min(config.max_position_embeddings.saturating_sub(1)),
        embedding: config.hidden_size,
        hidden: config.intermediate_size,
        pretrained: Some(BertShape {
            blocks: config.num_hidden_layers,
            heads: config.num_attention_heads,
            epsilon: config.layer_norm_eps.unwrap_or(1e-12),
        }),
        training: TrainOptions {
            epochs: if preset.is_some() { 3 } else { 6 },
            // Larger models need smaller steps. This is 0.001 for Google's smallest.
            learning_rate: 0.256
                / (config.hidden_size as f32 * config.num_hidden_layers as f32).max(256.0),
            ..Recipe::new(Architecture::TinyBert, None).training
        },
        ..usual
    };
    recipe.is_sound().then_some(recipe).ok_or(Cause::Shape)
}

/// The pieces in the order of our ids, and the line of the file that each stands on.
///
/// BERT drops line breaks and other control characters, of which some attacks consist, so each becomes a new piece.
fn vocabulary(file: &[u8]) -> Result<(WordPieces, Vec<Option<usize>>), Cause> {
    let text = String::from_utf8_lossy(file);
    let lines = text.trim_end_matches(['\r', '\n']).lines().map(str::to_owned);
    let mut pieces: Vec<_> = lines.zip((0..).map(Some)).collect();
    if pieces.len() > MOST_PIECES {
        return Err(Cause::TooManyPieces(pieces.len()));
    }
    pieces.extend(('\0'..' ').chain(['\x7f']).map(|control| (control.to_string(), None)));
    for (name, id) in [("[CLS]", START), (UNKNOWN_PIECE, UNKNOWN)] {
        let at = pieces.iter().position(|(piece, _)| piece == name);
        pieces.swap(id.into(), at.ok_or_else(|| Cause::Lacks(name.to_owned()))?);
    }
    let (pieces, lines): (Vec<_>, _) = pieces.into_iter().unzip();
    Ok((pieces.try_into()?, lines))
}

struct Tensors<'a>(SafeTensors<'a>);

impl Tensors<'_> {
    fn read_embeddings(
        &self,
        recipe: &Recipe,
        lines: &[Option<usize>],
        params: &mut Params,
    ) -> Result<(), Cause> {
        let width = recipe.embedding;
        let table = |name: &str, rows: usize| {
            let name = format!("embeddings.{name}_embeddings.weight");
            let values = self.get(&name, width)?;
            (values.len() >= rows * width).then_some(values).ok_or(Cause::Tensor(name))
        };
        let (words, rng) = (table("word", lines.iter().flatten().count())?, &mut Rng::with_seed(0));
        for (row, line) in ours(params, "embedding.weight").chunks_mut(width).zip(lines) {
            match line {
                Some(line) => row.copy_from_slice(&words[line * width..][..width]),
                None => row.fill_with(|| (rng.f32() - 0.5) / 8.0),
            }
        }
        // Every token is in the first segment, so that segment's vector joins each position's.
        let (positions, segments) =
            (table("position", recipe.length + 1)?, table("token_type", 1)?);
        let sums = positions.iter().zip(segments[..width].iter().cycle()).map(|(a, b)| a + b);
        ours(params, "positions.weight").iter_mut().zip(sums).for_each(|(value, sum)| *value = sum);
        Ok(())
    }

    fn read_layers(&self, blocks: usize, params: &mut Params) -> Result<(), Cause> {
        const BLOCK: [(&str, &[&str]); 6] = [
            ("project", &["attention.self.query", "attention.self.key", "attention.self.value"]),
            ("merge", &["attention.output.dense"]),
            ("first_norm", &["attention.output.LayerNorm"]),
            ("expand", &["intermediate.dense"]),
            ("contract", &["output.dense"]),
            ("second_norm", &["output.LayerNorm"]),
        ];
        self.read_layer("norm", "embeddings", &["LayerNorm"], params)?;
        for block in 0..blocks {
            for (layer, parts) in BLOCK {
                let theirs = format!("encoder.layer.{block}");
                self.read_layer(&format!("block{block}.{layer}"), &theirs, parts, params)?;
            }
        }
        Ok(())
    }

    /// Fills the weights and the bias of one of our layers with those of `parts`, end to end.
    fn read_layer(
        &self,
        layer: &str,
        theirs: &str,
        parts: &[&str],
        params: &mut Params,
    ) -> Result<(), Cause> {
        let weight = if layer.ends_with("norm") { "gain" } else { "weight" };
        for (tensor, their_tensor) in [(weight, "weight"), ("bias", "bias")] {
            let target = ours(params, &format!("{layer}.{tensor}"));
            for (target, part) in target.chunks_mut(target.len() / parts.len()).zip(parts) {
                let name = format!("{theirs}.{part}.{their_tensor}");
                let values = self.get(&name, 1)?;
                if values.len() != target.len() {
                    return Err(Cause::Tensor(name));
                }
                target.copy_from_slice(&values);
            }
        }
        Ok(())
    }

    /// A tensor's values, which are whole rows of `width`.
    fn get(&self, name: &str, width: usize) -> Result<Vec<f32>, Cause> {
        // A model with a head has its encoder under `bert`, and Google's older files name the norms otherwise.
        let older = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta");
        let mut names =
            [name, &older].into_iter().flat_map(|name| [name.to_owned(), format!("bert.{name}")]);
        let tensor = names.find_map(|name| self.0.tensor(&name).ok());
        let tensor = tensor.ok_or_else(|| Cause::Lacks(name.to_owned()))?;
        let values =
            Vec::from_iter(tensor.data().as_chunks().0.iter().copied().map(f32::from_le_bytes));
        let is_sound = tensor.dtype() == Dtype::F32
            && values.len().is_multiple_of(width)
            && values.iter().all(|value| value.is_finite());
        is_sound.then_some(values).ok_or_else(|| Cause::Tensor(name.to_owned()))
    }
}

fn ours<'p>(params: &'p mut Params, name: &str) -> &'p mut [f32] {
    params.values_mut(params.find(name).expect("a tiny BERT has this tensor"))
}
