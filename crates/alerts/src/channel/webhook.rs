use std::fmt::{self, Display};

use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use serde_json::{Value, json};

use super::{Failure, host_name};
use crate::notice::Message;

#[derive(Clone, Copy)]
pub enum Format {
    Generic,
    Slack,
}

#[derive(Clone)]
pub struct Webhook {
    url: Url,
    format: Format,
}

impl Webhook {
    pub fn new(url: &str, format: Format) -> Result<Self, Failure> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Self { url: url.ok_or("write a URL that starts with https:// or http://")?, format })
    }

    /// Alerts are rare, so no client or root certificate stays in memory between them.
    pub async fn send(&self, message: &Message) -> Result<(), Failure> {
        let mut client = Client::builder().redirect(Policy::none()).user_agent("bartizan");
        if self.url.scheme() == "http" {
            client = client.tls_certs_only([]);
        }
        let body = match self.format {
            Format::Generic => json!({
                "title": message.title(),
                "text": message.text(),
                "host": host_name(),
                "alerts": message.notices,
                "left_out": message.left_out,
            }),
            Format::Slack => slack(message),
        };
        let request = client.build()?.post(self.url.clone()).body(body.to_string());
        let answer = request.header("content-type", "application/json").send().await;
        match answer.map_err(reqwest::Error::without_url)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}").into()),
        }
    }
}

/// Plain text blocks make no link, mention or formatting of what an attacker wrote.
fn slack(message: &Message) -> Value {
    const LONGEST_BLOCK: usize = 2900;
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let block = |text: &str| {
        let text: String = escaped(text).chars().take(LONGEST_BLOCK).collect();
        json!({ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } })
    };
    json!({
        "text": escaped(&message.title()),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": Vec::from_iter(message.text().split("\n\n").map(block)),
    })
}

impl Display for Webhook {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = ["the webhook", "Slack"][self.format as usize];
        write!(out, "{kind} at {}", self.url.origin().ascii_serialization())
    }
}
