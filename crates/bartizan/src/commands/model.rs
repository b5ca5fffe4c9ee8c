use std::path::PathBuf;
use std::sync::Arc;

use bartizan_detect::Detector;

/// The flag that picks a model.
#[derive(clap::Args)]
pub struct ModelArg {
    /// A model file from `bartizan train`, in place of the built-in model
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
}

impl ModelArg {
    pub fn load(&self) -> anyhow::Result<Arc<Detector>> {
        Ok(Arc::new(match &self.model {
            Some(path) => Detector::load(path)?,
            None => Detector::embedded(),
        }))
    }
}
