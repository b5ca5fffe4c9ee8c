//! The parameters of a page or an action.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Failure;
use crate::access::bearer;

/// Those of the query, and over them those of a form or of a JSON object in the body.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Params<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        // It must not go ahead on a default because a key was mistyped.
        let is_programs_action =
            request.method() == Method::POST && bearer(request.headers()).is_some();
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let mut pairs = BTreeMap::from_iter(form_urlencoded::parse(query).into_owned());
        let body = Bytes::from_request(request, state).await.map_err(Failure::refused)?;
        // A form escapes its braces, and `curl -d` calls JSON a form.
        if body.trim_ascii_start().starts_with(b"{") {
            let object: BTreeMap<String, Value> = serde_json::from_slice(&body)
                .map_err(|why| Failure::refused(format!("The body is not valid JSON: {why}.")))?;
            let given = object.into_iter().filter(|(_, value)| !value.is_null());
            pairs.extend(given.map(|(key, value)| (key, as_in_a_form(value))));
        } else {
            pairs.extend(form_urlencoded::parse(&body).into_owned());
        }
        let merged = query_of(&pairs);
        let reader = serde_urlencoded::Deserializer::new(form_urlencoded::parse(merged.as_bytes()));
        let mut ignored = Vec::new();
        let mut note = |key: serde_ignored::Path<'_>| ignored.push(key.to_string());
        let reader = serde_ignored::Deserializer::new(reader, &mut note);
        let params = serde_path_to_error::deserialize(reader).map_err(|error| {
            match pairs.get_key_value(&error.path().to_string()) {
                Some((key, value)) => Failure::invalid(key, value),
                None => Failure::refused(
                    format!("{error}.")
                        .replace("missing field", "This request lacks the parameter"),
                ),
            }
        })?;
        match ignored.first().filter(|_| is_programs_action) {
            Some(key) => Err(Failure::unknown(key)),
            None => Ok(Self(params)),
        }
    }
}

/// Pairs or a struct as a query, without the `?`.
pub fn query_of(parameters: impl serde::Serialize) -> String {
    serde_urlencoded::to_string(parameters).unwrap_or_default()
}

/// Whether a browser may be sent there: it is one of our own pages.
pub fn is_own_page(address: &str) -> bool {
    let is_path = address.starts_with('/') && !address[1..].starts_with(['/', '\\']);
    is_path && address.parse::<axum::http::Uri>().is_ok()
}

/// A list has an item on each line.
fn as_in_a_form(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Array(items) => Vec::from_iter(items.into_iter().map(as_in_a_form)).join("\n"),
        other => other.to_string(),
    }
}
