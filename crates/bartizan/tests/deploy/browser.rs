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
            self.devtools(&format!("Emulation.{name}"), params);
        }
    }

    pub fn imitate_zone(&self, name: &str) {
        self.devtools("Emulation.setTimezoneOverride", json!({ "timezoneId": name }));
    }

    /// For the pages' own scripts. [`run`](Self::run) still works.
    pub fn disable_scripts(&self) {
        self.devtools("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    }

    /// Two clicks on one spot, far enough apart for a quick server to show the next page between them.
    pub fn double_click(&self, selector: &str) {
        let element = self.find(selector).replace("/element/", "");
        let origin = json!({ "element-6066-11e4-a52e-4f735466cecf": element });
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({ "type": it, "button": 0 }));
        let aim = json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 });
        let steps = json!([aim, down, up, { "type": "pause", "duration": 200 }, down, up]);
        self.order(
            "/actions",
            json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": steps }] }),
        );
    }

    /// Waits for the element to hold the text, so it works across a change of page.
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let script = "return document.querySelector(arguments[0])?.innerText ?? ''";
        wait_for(text, || self.run(script, selector).as_str()?.contains(text).then_some(()));
    }

    fn devtools(&self, command: &str, params: Value) {
        self.order("/goog/cdp/execute", json!({ "cmd": command, "params": params }));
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
