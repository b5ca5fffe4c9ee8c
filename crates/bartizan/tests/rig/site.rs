//! A shop whose traffic can be learned, and whose page can be defaced.

use std::io::Read;
use std::ops::Range;
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::{Application, Firewall, get, post, wait_for};

pub const SHOP: &str = "<title>Tea House</title><h1>Tea House</h1><p>We sell green and black tea \
    from small farms.</p><p>Orders placed before noon leave the same day.</p><a href=/shop>Shop</a>";
pub const DEFACED: &str = "<title>Hacked</title><h1>Hacked by Zer0Fox</h1><p>Your security is low. \
    Greetz: all members</p><p>&lt;img src=x onerror=alert(1)&gt;</p>";

pub fn order(client: u32, price: &str) -> Vec<u8> {
    get(&format!("/cart?price={price}"), &format!("X-Forwarded-For: 192.0.2.{client}"))
}

pub fn form(client: u32, path: &str, body: &str) -> Vec<u8> {
    let kind = "Content-Type: application/x-www-form-urlencoded";
    post(path, &format!("{kind}\nX-Forwarded-For: 192.0.2.{client}"), body)
}

impl Firewall {
    /// Each client orders twice.
    pub fn shop(&self, clients: Range<u32>, currency: &str) {
        let mut connection = self.client();
        for client in clients.clone().chain(clients) {
            connection.ask(order(client, &format!("{currency}{}", 10 + client * 37)));
        }
    }

    /// Returns how many requests the busiest endpoint was learned from.
    pub fn wait_until_learned(&self, at_least: u64) -> u64 {
        wait_for("the profile", || {
            let listed: serde_json::Value =
                serde_json::from_slice(&self.admin("/api/endpoints").body).unwrap();
            listed[0]["requests"].as_u64().filter(|&requests| requests >= at_least)
        })
    }

    /// Pastes the commands of `report` into a shell, for the groups whose first line is chosen.
    /// Returns how many there were.
    pub fn accept_proposals(&self, is_chosen: impl Fn(&str) -> bool) -> usize {
        let report = self.run(&["report"]);
        let chosen = report.split("\n\n").filter(|group| is_chosen(group));
        let commands =
            Vec::from_iter(chosen.filter_map(|it| it.split_once("if harmless: bartizan ")));
        for (_, command) in &commands {
            let line = format!("\"$0\" {} --config bartizan.toml --data-dir .", command.trim_end());
            let mut shell = Command::new("sh");
            shell.args(["-c", &line, env!("CARGO_BIN_EXE_bartizan")]).current_dir(self.path(""));
            assert!(shell.output().unwrap().status.success(), "{line}");
        }
        commands.len()
    }

    /// Submits a form of the dashboard, and returns the status.
    pub fn click(&self, action: &str) -> u16 {
        self.ask_admin(post(action, &self.bearer(), "")).status()
    }
}

/// Serves one page, in chunks of the first compression that a client names.
pub struct Site {
    pub application: Application,
    page: Arc<Mutex<String>>,
}

impl Site {
    pub fn start() -> Self {
        let page = Arc::new(Mutex::new(SHOP.to_owned()));
        let shown = page.clone();
        let application = Application::answering(move |request, peer| {
            let (html, head) =
                (shown.lock().unwrap().clone(), "HTTP/1.1 200 OK\r\nContent-Type: text/html");
            let Some(name) = request.header("accept-encoding").and_then(|it| it.split(',').next())
            else {
                peer.send(format!("{head}\r\nContent-Length: {}\r\n\r\n{html}", html.len()));
                return true;
            };
            let coding = format!(
                "Content-Encoding: {name}\r\nVary: Accept-Encoding\r\nTransfer-Encoding: chunked"
            );
            peer.send(format!("{head}\r\n{coding}\r\n\r\n"));
            for chunk in compress(name, &html).chunks(50).chain([&[][..]]) {
                peer.send([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            true
        });
        Self { application, page }
    }

    pub fn show(&self, html: &str) {
        *self.page.lock().unwrap() = html.to_owned();
    }
}

pub fn compress(name: &str, text: &str) -> Vec<u8> {
    let (plain, mut packed) = (text.as_bytes(), Vec::new());
    let mut encoder: Box<dyn Read> = match name {
        "br" => Box::new(brotli::CompressorReader::new(plain, 4096, 1, 22)),
        "zstd" => Box::new(zstd::stream::read::Encoder::new(plain, 1).unwrap()),
        _ => Box::new(flate2::read::GzEncoder::new(plain, Default::default())),
    };
    encoder.read_to_end(&mut packed).unwrap();
    packed
}

/// The kinds of the alerts that have reached a webhook since the last call.
pub fn alert_kinds(hook: &Application) -> Vec<String> {
    let kinds = |message: super::Message| {
        let body: serde_json::Value = serde_json::from_slice(&message.body).unwrap();
        let alerts = body["alerts"].as_array().unwrap().iter();
        alerts.map(|alert| alert["kind"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    hook.seen().into_iter().flat_map(kinds).collect()
}
