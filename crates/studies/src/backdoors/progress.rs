//! What a study has finished, kept in a folder so that an interrupted run can resume.

use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct Progress<'a> {
    folder: PathBuf,
    announce: &'a dyn Fn(&str),
}

impl<'a> Progress<'a> {
    /// `announce` is told of each stage as it starts.
    pub fn new(folder: PathBuf, announce: &'a dyn Fn(&str)) -> anyhow::Result<Self> {
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(Self { folder, announce })
    }

    /// The result that an earlier run kept for `stage`, or that of `work`, which is then kept.
    pub fn resume<T: Serialize + DeserializeOwned>(
        &self,
        stage: &str,
        work: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let path = self.file(stage, "json");
        // A file that an interruption cut short does not parse.
        if let Some(kept) =
            std::fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(kept);
        }
        (self.announce)(stage);
        let result = work()?;
        std::fs::write(&path, serde_json::to_vec(&result)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(result)
    }

    pub fn file(&self, stage: &str, ending: &str) -> PathBuf {
        self.folder.join(stage.replace(' ', "-")).with_extension(ending)
    }
}
