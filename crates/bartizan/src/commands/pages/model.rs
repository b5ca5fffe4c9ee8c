//! Either kind of page model.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};
use bartizan_ml::ModelFile;
use bartizan_pages::{Judgement, MODEL_KIND, Page, PageCnn, PageModel};

pub enum Model {
    Text(Arc<PageModel>),
    Cnn(Box<PageCnn>),
}

impl Model {
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::Text(PageModel::embedded())) };
        let model = ModelFile::load(path, MODEL_KIND.0, MODEL_KIND.1).and_then(|file| {
            Ok(match file.architecture.as_str() {
                PageCnn::ARCHITECTURE => Self::Cnn(PageCnn::from_file(&file)?.into()),
                _ => Self::Text(PageModel::from_file(&file)?.into()),
            })
        });
        model.with_context(|| path.display().to_string())
    }

    pub fn judge(&self, html: &str) -> Judgement {
        match self {
            Self::Text(model) => model.judge(&Page::parse(html)),
            Self::Cnn(model) => model.judge(html),
        }
    }

    pub fn for_watching(self) -> anyhow::Result<Arc<PageModel>> {
        match self {
            Self::Text(model) => Ok(model),
            Self::Cnn(_) => {
                bail!("a page-cnn model cannot judge passages: watch with a page-text one")
            }
        }
    }
}
