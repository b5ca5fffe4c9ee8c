use bartizan_request::Request;
use base64::Engine;
use serde::Deserialize;

use crate::Content;
use crate::label::Label;

#[derive(Deserialize)]
pub(crate) struct Stored {
    label: Option<String>,
    class: Option<String>,
    value: Option<String>,
    method: Option<String>,
    target: Option<String>,
    #[serde(default)]
    headers: Vec<(String, String)>,
    body: Option<String>,
    body_base64: Option<String>,
}

impl Stored {
    pub(crate) fn label(&self) -> Option<Label> {
        Some(Label::parse(self.label.as_ref()?)?.with_class(self.class.as_deref().unwrap_or("")))
    }

    pub(crate) fn content(self) -> Result<Content, String> {
        let Some(target) = self.target else {
            return self.value.map(Content::Value).ok_or("no `target` and no `value`".into());
        };
        let body = match self.body_base64 {
            Some(text) => {
                base64::prelude::BASE64_STANDARD.decode(text).map_err(|e| e.to_string())?
            }
            None => self.body.unwrap_or_default().into_bytes(),
        };
        Ok(Content::Request(Request {
            method: self.method.unwrap_or_else(|| "GET".into()),
            target: target.into_bytes(),
            headers: self.headers.into_iter().map(|(name, value)| (name, value.into())).collect(),
            body,
        }))
    }
}
