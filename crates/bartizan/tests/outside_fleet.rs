//! Replicas on one PostgreSQL, behind nginx.

#[path = "fleet/database.rs"]
mod database;
#[allow(dead_code, reason = "each test binary uses its own part")]
#[path = "deploy/program.rs"]
mod program;
mod rig;

use std::collections::BTreeSet;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use program::{Program, folder, output_of};
use rig::*;
use tempfile::TempDir;

const NOBODY: u32 = 65534;

struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    fn new() -> Self {
        let this = Self { folder: folder(), port: free_port() };
        if fs::metadata(&this.folder).unwrap().uid() == 0 {
            chown(&this.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        output_of(this.command("initdb").args(["-U", "bartizan", "-A", "trust", "--no-sync"]));
        this.start();
        this
    }

    fn start(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k {:?} -F", self.port, self.folder.path());
        output_of(self.command("pg_ctl").args(["start", "-l", "log", "-o", &options]));
    }

    fn stop(&self) {
        _ = self.command("pg_ctl").args(["stop", "-m", "immediate"]).output();
    }

    fn url(&self) -> String {
        format!("postgres://bartizan@127.0.0.1:{}/postgres", self.port)
    }

    fn psql(&self) -> Command {
        let mut psql = self.command("psql");
        psql.args(["-X", "-v", "ON_ERROR_STOP=1", &self.url()]);
        psql
    }

    /// PostgreSQL does not run as root.
    fn command(&self, name: &str) -> Command {
        let version = fs::read_dir("/usr/lib/postgresql").unwrap().next().unwrap().unwrap();
        let (mut command, owner) = (
            Command::new(version.path().join("bin").join(name)),
            fs::metadata(&self.folder).unwrap(),
        );
        command.uid(owner.uid()).gid(owner.gid()).current_dir(&self.folder).env("PGDATA", "data");
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
#[ignore = "outside suite: needs postgresql and nginx"]
fn no_request_fails_and_no_event_is_lost_or_doubled_while_parts_go_down() {
    let (postgres, application, scratch) = (Postgres::new(), Application::start(), folder());
    let config = format!("database = '{}'\ntrusted_proxies = '127.0.0.1'", postgres.url());
    let [mut doomed, survivor] = [(); 2].map(|()| Firewall::before(&application, &config));
    let front = free_port();
    let servers = format!(
        "upstream fleet {{ server 127.0.0.1:{}; server 127.0.0.1:{}; }}
         server {{ listen 127.0.0.1:{front}; location / {{ proxy_pass http://fleet; }} }}",
        doomed.port, survivor.port
    );
    let _nginx = Program::nginx(scratch.path(), &servers, front);
    let excluded = get(&format!("/editor{XSS_QUERY}"), "");
    doomed.run(&["exclusions", "add", "--route", "/editor"]);

    let (blocked, is_over, attacks) =
        (Mutex::new(BTreeSet::new()), AtomicBool::new(false), Mutex::new(()));
    for replica in [&doomed, &survivor] {
        wait_for("the exclusion", || {
            let answer = replica.ask(&excluded);
            blocked.lock().unwrap().extend(answer.header("x-bartizan-event").map(str::to_owned));
            (answer.status() == 200).then_some(())
        });
    }
    let sent = || blocked.lock().unwrap().len() as u64;
    let let_run = || {
        let before = sent();
        wait_for("more requests", || (sent() > before + 150).then_some(()));
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                assert_eq!(Client::to(front).ask(&excluded).status(), 200);
            }
        });
        scope.spawn(|| {
            for client in (0..250).cycle().take_while(|_| !is_over.load(Relaxed)) {
                thread::sleep(Duration::from_millis(2));
                let _turn = attacks.lock().unwrap();
                let attack =
                    get(&format!("/{XSS_QUERY}"), &format!("X-Forwarded-For: 192.0.2.{client}"));
                let refusal = Client::to(front).ask(attack);
                blocked.lock().unwrap().insert(refusal.event_id().to_owned());
            }
        });
        let _end = Raise(&is_over);
        let_run();
        // A killed process takes with it what it has not written yet, so attacks pause for that.
        let pause = attacks.lock().unwrap();
        survivor.stored(sent());
        doomed.process.kill().unwrap();
        doomed.process.wait().unwrap();
        drop(pause);
        let_run();
        postgres.stop();
        survivor.line("events cannot be stored");
        let_run();
        postgres.start();
        survivor.line("events are stored again");
        let_run();
    });
    let stored = survivor.stored(sent());
    let ids = stored.iter().map(|event| event["id"].as_str().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(ids), *blocked.lock().unwrap());

    let rule = survivor.json(&["exclusions", "--json"]).remove(0);
    survivor.run(&["exclusions", "remove", rule["id"].as_str().unwrap()]);
    survivor.wait_for_status(&excluded, 403);
}

/// Ends the load even when an assertion fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[test]
#[ignore = "outside suite: needs postgresql"]
fn a_database_of_version_1_migrates_on_postgresql() {
    let postgres = Postgres::new();
    let rows = include_str!("../../server/tests/stored/version-1.sql").replace("x'0", "'\\x0");
    let ask = |sql: &str| {
        let output = postgres.psql().args(["-Atc", sql]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    ask(&rows);
    let read_all = ask(
        "SELECT format('SELECT %s FROM %I;', string_agg(quote_ident(column_name), ', '), table_name)
         FROM information_schema.columns WHERE table_schema = 'public' GROUP BY table_name",
    );
    let before = ask(&read_all);
    let mut migrate = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
    assert!(
        migrate.args(["events", "--database", &postgres.url()]).output().unwrap().status.success()
    );
    let after = ask(&read_all);
    assert!(before.lines().count() >= 20, "{before}");
    assert_eq!(before.lines().find(|row| after.lines().all(|it| it != *row)), None);

    let firewall = Firewall::start(&["--mirror"], &format!("database = '{}'", postgres.url()));
    let example = &firewall.api("/api/exclusions")[0]["example"];
    assert_eq!(example, "POST /posts/7: <script>alert(1)</script>");
    assert_eq!(firewall.api("/api/models")["trial"]["passed"], 8);
    assert_eq!(ask("SELECT site, requests FROM tallies"), "default|12\n");
}

#[test]
#[ignore = "outside suite: needs postgresql"]
fn sqlite_moves_whole_and_every_command_and_page_works_on_postgresql() {
    let (postgres, application, hook) =
        (Postgres::new(), Application::start(), Application::start());
    let single = Firewall::before(&application, "mode = 'monitor'");
    for path in ["/a", "/b/%00", "/c"] {
        single.ask(get(&format!("{path}?q=%00{}", &XSS_QUERY[3..]), ""));
    }
    // Events of one millisecond come in any order.
    let last = single.stored(3).into_iter().find(|event| event["path"] == "/c").unwrap();
    let id = last["id"].as_str().unwrap().to_owned();
    single.run(&["exclusions", "add", &id]);
    single.run(&["model", "promote", "built-in"]);
    single.run(&["model", "try", "built-in"]);
    single.run(&["database", "move", "--to", &postgres.url()]);
    assert_eq!(
        single.attempt(&["database", "move", "--to", &postgres.url()]).status.code(),
        Some(2)
    );

    let config = format!(
        "database = '{}'\nevents = {{ most = 10 }}\nban = {{ attacks = 12, within = '1m', duration = '1h' }}
         [alerts]\nwebhook = '{}'\nleast_blocks = 5",
        postgres.url(),
        hook.url()
    );
    let replicas = [(); 2].map(|()| Firewall::before(&application, &config));
    for command in
        [&["events", "--json"][..], &["exclusions"], &["feedback"], &["report"], &["model"]]
    {
        assert_eq!(replicas[0].run(command), single.run(command));
    }
    let event = format!("/events/{id}");
    let search = "/events?q=alert&class=xss&outcome=monitored&client=127.0.0.1";
    let exclusion = replicas[0].json(&["exclusions", "--json"])[0]["id"].take();
    let exclusion = format!("/api/exclusions/{}", exclusion.as_str().unwrap());
    let since = replicas[1].api("/api/models")["trial"]["since"].take();
    for action in [
        &format!("{exclusion}/edit?note=ok"),
        &format!("{exclusion}/remove"),
        &format!("/api/models/stop?since={}", since.as_str().unwrap()),
        "/api/models/rollback?promotion=1",
        "/api/clients/ban?client=192.0.2.1",
        "/api/clients/allow?client=10.0.0.0/8",
        "/api/sites/switch?site=default&mode=monitor",
    ] {
        let undo = replicas[1].act(action).unwrap();
        replicas[1].act(&undo);
    }
    replicas[0].run(&["model", "promote", "built-in"]);
    assert_eq!(replicas[0].api("/api/count?client=127.0.0.0/9&q=ALERT")["events"], 3);
    let others =
        ["/?client=127.0.0.0/9", "/events?q=%D0%96&rule=a", "/clients", "/rules", "/exclusions"];
    let pages = [
        "/?range=hour&site=default",
        search,
        &event,
        "/events/from/127.0.0.1",
        "/review",
        "/models",
    ];
    for page in pages.into_iter().chain(others) {
        let page = replicas[1].admin(page);
        assert_eq!(page.status(), 200, "{}", page.text());
    }

    (0..12).for_each(|_| _ = replicas[0].ask(get(&format!("/{XSS_QUERY}"), "")));
    replicas[1].wait_for_status(&get("/", ""), 403);
    wait_for("the alert", || hook.seen().pop());
    wait_for("the bound", || (replicas[0].json(&["events", "--json"]).len() == 10).then_some(()));
    replicas[1].run(&["model", "rollback"]);
    for mut replica in replicas {
        replica.line("the configured model is in force again");
        replica.signal("TERM");
        replica.process.wait().unwrap();
        assert!(!replica.log().contains("warning"), "{}", replica.log());
    }
    assert_eq!(hook.seen().len(), 0, "the alert is sent once");
}

#[test]
#[ignore = "outside suite: needs postgresql"]
fn replicas_learn_one_profile_and_take_turns_at_a_page() {
    let (postgres, site, hook) = (Postgres::new(), Site::start(), Application::start());
    let (application, url) = (Application::start(), site.application.url());
    let config = format!(
        "database = '{}'\ntrusted_proxies = '127.0.0.1'\nlearn = true
         alerts = {{ webhook = '{}' }}\nwatch = {{ page = '{url}', interval = '500ms' }}",
        postgres.url(),
        hook.url()
    );
    let replicas = [(); 2].map(|()| Firewall::before(&application, &config));
    replicas[0].shop(0..20, "");
    replicas[1].shop(20..40, "");
    assert_eq!(replicas[1].wait_until_learned(80), 80);
    replicas[0].run(&["endpoints", "enforce", "GET", "/cart"]);
    replicas.iter().for_each(|replica| replica.wait_for_status(&order(1, "free"), 403));

    site.application.seen();
    let start = Instant::now();
    thread::sleep(Duration::from_secs(4));
    // A claim lasts 400 ms. Each on its own, they would fetch every 250 ms.
    let fetches = site.application.seen().len() as u128;
    assert!((1..=2 + start.elapsed().as_millis() / 400).contains(&fetches), "{fetches}");

    site.show(DEFACED);
    for replica in &replicas {
        let is_known = || replica.admin("/metrics").text().contains("{state=\"defaced\"} 1");
        wait_for("the defacement", || is_known().then_some(()));
    }
    for mut replica in replicas {
        replica.signal("TERM");
        replica.process.wait().unwrap();
    }
    assert_eq!(alert_kinds(&hook), ["defaced"]);
}

#[test]
#[ignore = "outside suite: needs postgresql"]
fn the_shield_and_enforcement_hold_while_the_database_is_down() {
    let (postgres, site) = (Postgres::new(), Site::start());
    let config = format!(
        "database = '{}'\ntrusted_proxies = '127.0.0.1'\nlearn = true\nwatch.shield = 'shop.example'",
        postgres.url()
    );
    let replica = Firewall::before(&site.application, &config);
    replica.shop(0..40, "");
    replica.wait_until_learned(80);
    replica.run(&["endpoints", "enforce", "--all"]);
    replica.wait_for_status(&order(1, "free"), 403);
    assert_eq!(replica.ask(get("/", "")).text(), SHOP);

    postgres.stop();
    site.show(DEFACED);
    (0..20).for_each(|_| assert_eq!(replica.ask(get("/", "")).text(), SHOP));
    assert_eq!(replica.status(order(1, "free")), 403);
    replica.shop(0..40, "");
    replica.line("cannot learn for now");
    postgres.start();
    assert!(replica.wait_until_learned(160) < 240, "each request is learned once");
}
