use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Application, Client, Message, get, post, wait_for};

/// `bartizan serve` on free ports, with its own folder.
pub struct Firewall {
    pub port: u16,
    pub admin_port: u16,
    pub process: Child,
    folder: TempDir,
}

impl Firewall {
    pub fn before(application: &Application, config: &str) -> Self {
        Self::start(&["--upstream", &application.url()], config)
    }

    pub fn start(flags: &[&str], config: &str) -> Self {
        Self::start_in(TempDir::new().unwrap(), &[&["serve"], flags].concat(), config)
    }

    pub fn start_in(folder: TempDir, command: &[&str], config: &str) -> Self {
        fs::write(folder.path().join("bartizan.toml"), config).unwrap();
        let format =
            if command.contains(&"--log-format") { &[][..] } else { &["--log-format", "json"] };
        let process = Command::new(env!("CARGO_BIN_EXE_bartizan"))
            .args(command)
            .args(["--listen", "0", "--admin", "0", "--config", "bartizan.toml", "--data-dir", "."])
            .args(["--threads", "1"])
            .args(format)
            .current_dir(&folder)
            .stdout(Stdio::null())
            .stderr(fs::File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let mut this = Self { port: 0, admin_port: 0, process, folder };
        this.admin_port = this.port_after("admin on http");
        this.port = this.port_after("listening on http");
        this
    }

    pub fn port_after(&self, words: &str) -> u16 {
        let start = format!("{words}://127.0.0.1:");
        let line = self.line(&start);
        let mut digits = line.split_once(&start).unwrap().1.split(|c: char| !c.is_ascii_digit());
        digits.next().unwrap().parse().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn client(&self) -> Client {
        Client::to(self.port)
    }

    pub fn ask(&self, request: impl AsRef<[u8]>) -> Message {
        self.client().ask(request)
    }

    pub fn status(&self, request: impl AsRef<[u8]>) -> u16 {
        self.ask(request).status()
    }

    pub fn admin(&self, path: &str) -> Message {
        self.ask_admin(get(path, &self.bearer()))
    }

    pub fn api(&self, path: &str) -> Value {
        let answer = self.admin(path);
        assert_eq!(answer.status(), 200, "{}", answer.text());
        serde_json::from_slice(&answer.body).unwrap()
    }

    /// Sends an action of the API, and returns the one that undoes it.
    pub fn act(&self, action: &str) -> Option<String> {
        let answer = self.ask_admin(post(action, &self.bearer(), ""));
        assert_eq!(answer.status(), 200, "{action}: {}", answer.text());
        serde_json::from_slice::<Value>(&answer.body).unwrap()["undo"].as_str().map(str::to_owned)
    }

    pub fn ask_admin(&self, request: impl AsRef<[u8]>) -> Message {
        Client::to(self.admin_port).ask(request)
    }

    pub fn token(&self) -> String {
        fs::read_to_string(self.path("admin-token")).unwrap().trim().to_owned()
    }

    pub fn bearer(&self) -> String {
        format!("Host: 127.0.0.1\nAuthorization: Bearer {}", self.token())
    }

    /// Runs a command on this firewall's configuration and data.
    pub fn attempt(&self, command: &[&str]) -> Output {
        self.command(command).output().unwrap()
    }

    pub fn command(&self, command: &[&str]) -> Command {
        let mut bartizan = Command::new(env!("CARGO_BIN_EXE_bartizan"));
        bartizan.args(command).args(["--config", "bartizan.toml", "--data-dir", "."]);
        bartizan.current_dir(&self.folder);
        bartizan
    }

    pub fn run(&self, command: &[&str]) -> String {
        let output = self.attempt(command);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, command: &[&str]) -> Vec<Value> {
        self.run(command).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits until the stored events stand for so many requests. The newest is first.
    pub fn stored(&self, requests: u64) -> Vec<Value> {
        wait_for("the events", || {
            let events = self.json(&["events", "--json"]);
            let sum: u64 = events.iter().map(|event| event["count"].as_u64().unwrap()).sum();
            assert!(sum <= requests, "{sum} events: {:?}", events.first());
            (sum == requests).then_some(events)
        })
    }

    pub fn wait_for_status(&self, request: &[u8], status: u16) {
        wait_for("another verdict", || (self.status(request) == status).then_some(()));
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// Waits for the first line of the log that holds `text`.
    pub fn line(&self, text: &str) -> String {
        wait_for(text, || {
            let log = self.log();
            assert!(!log.starts_with("bartizan:"), "{log}");
            let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            lines.find(|line| line.contains(text)).map(str::to_owned)
        })
    }

    pub fn event(&self, text: &str) -> Value {
        serde_json::from_str(&self.line(text)).unwrap()
    }

    pub fn event_of(&self, refusal: &Message) -> Value {
        self.event(refusal.header("x-bartizan-event").unwrap())
    }

    pub fn signal(&self, name: &str) {
        let order = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &order]).status().unwrap().success());
    }

    /// Returns the log's line on how the reload went.
    pub fn reload(&self, config: &str) -> String {
        let outcomes = || -> Vec<String> {
            self.log().lines().filter(|line| line.contains("\"reload")).map(str::to_owned).collect()
        };
        let before = outcomes().len();
        fs::write(self.path("bartizan.toml"), config).unwrap();
        self.signal("HUP");
        wait_for("the reload", || outcomes().get(before).cloned())
    }
}

impl Drop for Firewall {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
