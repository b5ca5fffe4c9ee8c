#![allow(dead_code, reason = "each test binary uses its own part")]

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::program::Program;
use crate::rig::*;

/// Headless Chromium, through WebDriver. It can reach nothing but loopback.
pub struct Browser {
    _driver: Program,
    port: u16,
    session: String,
}

impl Browser {
    pub fn start(profile: &Path) -> Self {
        let port = free_port();
        let driver =
            Program::listening(Command::new("chromedriver").arg(format!("--port={port}")), port);
        let profile = format!("--user-data-dir={}", profile.display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1300,900",
            &profile,
        ];
        args.extend(is_root().then_some("--no-sandbox"));
        let patience = PATIENCE.as_millis() as u64 - 5000;
        let wanted = json!({
            "goog:chromeOptions": { "args": args },
            "timeouts": { "implicit": patience, "script": patience },
        });
        let mut this = Self { _driver: driver, port, session: "/session".into() };
        let session = this.order("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        this.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        this
    }

    pub fn open(&self, url: &str) {
        self.order("/url", json!({ "url": url }));
    }

    /// Waits for the element to appear.
    pub fn find(&self, selector: &str) -> String {
        let found = self.order("/element", json!({ "using": "css selector", "value": selector }));
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    pub fn fill(&self, selector: &str, text: &str) {
        self.order(&(self.find(selector) + "/value"), json!({ "text": text }));
    }

    pub fn click(&self, selector: &str) {
        self.order(&(self.find(selector) + "/click"), json!({}));
    }

    pub fn text(&self, selector: &str) -> String {
        self.find(selector);
        let text = self.run("return document.querySelector(arguments[0]).innerText", selector);
        text.as_str().unwrap().to_owned()
    }

    pub fn run(&self, script: &str, argument: &str) -> Value {
        self.order("/execute/sync", json!({ "script": script, "args": [argument] }))
    }

    /// Makes the page see a screen of this width, in the `light` or the `dark` scheme.
    pub fn imitate(&self, width: u32, scheme: &str) {
        let screen =
            json!({ "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false });
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        for (name, params) in [("setDeviceMetricsOverride", screen), ("setEmulatedMedia", media)] {
            let command = json!({ "cmd": format!("Emulation.{name}"), "params": params });
            self.order("/goog/cdp/execute", command);
        }
    }

    fn order(&self, path: &str, body: Value) -> Value {
        let request = post(&format!("{}{path}", self.session), "Host: 127.0.0.1", body.to_string());
        let answer = Client::to(self.port).ask(request);
        assert_eq!(answer.status(), 200, "{path} {body}: {:.400}", answer.text());
        serde_json::from_slice::<Value>(&answer.body).unwrap()["value"].take()
    }
}

pub fn is_root() -> bool {
    std::os::unix::fs::MetadataExt::uid(&tempfile::tempfile().unwrap().metadata().unwrap()) == 0
}
