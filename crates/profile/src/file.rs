//! Profiles and learners on disk.

use std::path::Path;

use bartizan_ml::{ModelError, ModelFile};

use crate::{Learner, Profile};

impl Profile {
    const KIND: &str = "site profile";
    const VERSION: u32 = 1;

    /// Opens a saved file.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        Self::from_bytes(&std::fs::read(path)?)
    }

    /// Opens what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let file = ModelFile::from_bytes(bytes, Self::KIND, Self::VERSION)?;
        serde_json::from_slice(&file.get::<u8>("json")?).map_err(damaged)
    }

    /// Replaces `path` in one step.
    pub fn save(&self, path: &Path) -> Result<(), ModelError> {
        self.file().save(path)
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.file().to_bytes()
    }

    fn file(&self) -> ModelFile {
        let mut file = ModelFile::new(Self::KIND, Self::VERSION, "profile");
        // A tensor, since the settings are parsed into a tree ten times their size.
        let json = serde_json::to_vec(self).expect("a profile is plain JSON");
        file.put("json", &[json.len()], &json);
        file
    }
}

impl Learner {
    const KIND: &str = "sample of traffic";
    /// The encoding has no field names: any change to what a learner holds is a new version.
    const VERSION: u32 = 1;

    /// Opens a saved file.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        Self::from_bytes(&std::fs::read(path)?)
    }

    /// Opens what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        let file = ModelFile::from_bytes(bytes, Self::KIND, Self::VERSION)?;
        let mut learner: Self =
            postcard::from_bytes(&file.get::<u8>("sample")?).map_err(damaged)?;
        // Only the sample of a site that was relearned has this.
        if let Ok(earlier) = file.get::<u8>("earlier") {
            learner.earlier = Some(Profile::from_bytes(&earlier)?.into());
        }
        Ok(learner)
    }

    /// Replaces `path` in one step.
    pub fn save(&mut self, path: &Path) -> Result<(), ModelError> {
        self.file().save(path)
    }

    /// The contents of its file.
    pub fn to_bytes(&mut self) -> Vec<u8> {
        self.file().to_bytes()
    }

    fn file(&mut self) -> ModelFile {
        self.trim();
        let bytes = postcard::to_stdvec(self).expect("every collection has a length");
        let mut file = ModelFile::new(Self::KIND, Self::VERSION, "learner");
        file.put("sample", &[bytes.len()], &bytes);
        if let Some(earlier) = self.earlier.as_ref().map(|earlier| earlier.to_bytes()) {
            file.put("earlier", &[earlier.len()], &earlier);
        }
        file
    }
}

fn damaged(error: impl ToString) -> ModelError {
    ModelError::Damaged(error.to_string())
}
