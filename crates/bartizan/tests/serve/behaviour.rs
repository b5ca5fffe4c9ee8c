//! Scanning, guessing, the challenge and its pass, traps, and bans by hand.

use crate::rig::*;

const TRUSTED: &str = "trusted_proxies = '127.0.0.1'\nallow = '192.0.2.99'\n";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

fn from(client: &str) -> String {
    format!("X-Forwarded-For: {client}")
}

/// Answers `/missing...` with 404, and Basic credentials with 401.
fn application() -> Application {
    Application::answering(|request, peer| {
        let status = match request.header("authorization") {
            Some(_) => 401,
            None if request.head.starts_with("GET /missing") => 404,
            None => 200,
        };
        peer.send(format!("HTTP/1.1 {status} \r\nContent-Length: 0\r\n\r\n"));
        true
    })
}

/// Sends three probes, and returns the status of an ordinary request after them.
fn scan(firewall: &Firewall, headers: &str) -> u16 {
    for path in ["/.env", "/.git/HEAD", "/backup.sql"] {
        firewall.ask(get(path, headers));
    }
    firewall.status(get("/", headers))
}

/// How many of 30 guesses reach the application.
fn guess(firewall: &Firewall, account: &str, headers: &str) -> usize {
    let headers = format!("{headers}\n{FORM}");
    let guess = |turn| post("/enter", &headers, format!("user={account}&password=hunter{turn}"));
    (0..30).filter(|turn| firewall.status(guess(*turn)) == 200).count()
}

/// Does what the page's script does, and returns the headers with the pass.
fn with_pass(firewall: &Firewall, headers: &str) -> String {
    let page = firewall.ask(get("/", &format!("{headers}\nAccept: text/html"))).text();
    let token = page.split("data-token=\"").nth(1).unwrap().split('"').next().unwrap();
    let [_, bits, tag] = Vec::from_iter(token.split('.')).try_into().unwrap();
    let bytes = (0..32).map(|at| u8::from_str_radix(&tag[2 * at..][..2], 16).unwrap());
    let (mut text, bits): (Vec<u8>, u32) = (bytes.chain([0; 4]).collect(), bits.parse().unwrap());
    let nonce = (0_u32..).find(|nonce| {
        text[32..].copy_from_slice(&nonce.to_be_bytes());
        let hash = ring::digest::digest(&ring::digest::SHA256, &text);
        u32::from_be_bytes(*hash.as_ref().first_chunk().unwrap()).leading_zeros() >= bits
    });
    format!("{headers}\nCookie: a=b; bartizan_pass={token}.{}", nonce.unwrap())
}

#[test]
fn a_scanner_is_challenged_unless_it_may_stand_for_everyone() {
    let firewall = Firewall::before(&application(), TRUSTED);
    assert_eq!(scan(&firewall, &from("203.0.113.1")), 429);
    let refusal = firewall.ask(get("/", &from("203.0.113.1")));
    assert!((540..=600).contains(&refusal.header("retry-after").unwrap().parse().unwrap()));
    assert_eq!(firewall.event_of(&refusal)["reason"], "scanning");
    assert_eq!(firewall.status(get(&format!("/{XSS_QUERY}"), &from("203.0.113.1"))), 403);
    assert_eq!(firewall.status(get("/", &from("203.0.113.2"))), 200);

    let missing = |turn| firewall.status(get(&format!("/missing{turn}.php"), &from("2001:db8::1")));
    assert_eq!((0..20).filter(|turn| missing(*turn) == 404).count(), 8);
    assert_eq!(firewall.status(get("/", &from("2001:db8::2"))), 429);

    for exempt in [String::new(), from("10.1.2.3"), from("192.0.2.99")] {
        assert_eq!((scan(&firewall, &exempt), guess(&firewall, "ann", &exempt)), (200, 30));
    }
}

#[test]
fn guessing_is_stopped_and_leaves_no_name_or_password() {
    let firewall = Firewall::before(&application(), TRUSTED);
    assert_eq!(guess(&firewall, "annabel", &from("203.0.113.1")), 8);
    let basic = |turn| format!("{}\nAuthorization: Basic Ym9iOn{turn}A", from("203.0.113.2"));
    assert_eq!((0..10).filter(|turn| firewall.status(get("/", &basic(*turn))) == 401).count(), 9);

    let events = firewall.stored(23);
    assert!(events.iter().all(|event| event["reason"] == "guessing"));
    let written = format!("{events:?}{}", firewall.log());
    assert!(!written.contains("annabel") && !written.contains("hunter"));
}

#[test]
fn a_pass_is_its_clients_alone_on_every_replica_until_the_client_goes_on() {
    let (application, folder) = (application(), tempfile::tempdir().unwrap());
    let config = format!("{TRUSTED}database = 'sqlite:{}/shared.db'", folder.path().display());
    let [first, second] = [(); 2].map(|()| Firewall::before(&application, &config));
    let (own, other) = (from("203.0.113.1"), from("203.0.113.2"));
    assert_eq!([scan(&first, &own), scan(&second, &own), scan(&first, &other)], [429; 3]);

    let pass = with_pass(&first, &own);
    second.wait_for_status(&get("/", &pass), 200);
    assert_eq!(first.status(get("/", &pass)), 200);
    let (unsolved, _) = pass.rsplit_once('.').unwrap();
    for wrong in [
        pass.replace(&own, &other),
        format!("{pass}\nUser-Agent: another"),
        format!("{unsolved}.x"),
        pass.replace(".17.", ".0."),
    ] {
        assert_eq!(first.status(get("/", &wrong)), 429, "{wrong}");
    }
    assert_eq!(first.status(get(&format!("/{XSS_QUERY}"), &pass)), 403);

    scan(&first, &own);
    assert_eq!(first.status(get("/", &pass)), 200);
    assert_eq!(guess(&first, "ann", &pass), 8);
    assert_eq!(first.status(get("/", &pass)), 429);
    assert_eq!(first.status(get("/", &with_pass(&first, &own))), 200);
}

#[test]
fn monitor_mode_only_records_and_each_check_can_be_turned_off() {
    let firewall = Firewall::before(&application(), &format!("{TRUSTED}mode = 'monitor'"));
    assert_eq!(scan(&firewall, &from("203.0.113.1")), 200);
    assert_eq!(firewall.event("scanning")["action"], "passed");

    firewall.reload(&format!("{TRUSTED}behaviour.scanning = false"));
    assert_eq!(scan(&firewall, &from("203.0.113.1")), 200);
    assert_eq!(guess(&firewall, "ann", &from("203.0.113.1")), 8);
    firewall
        .reload(&format!("{TRUSTED}[[site]]\nhost = 'shop.example'\nbehaviour.guessing = false"));
    assert_eq!(guess(&firewall, "ann", &from("203.0.113.1")), 30);
}

#[test]
fn a_rule_can_trap_or_challenge() {
    let rules = "[[deny]]\nname = 'bait'\nroute = '/private'\naction = 'trap'
        [[deny]]\nuser_agent = { contains = 'crawler' }\naction = 'challenge'
        [[rate_limit]]\nroute = '/search'\nrequests = 1\nper = '1h'\naction = 'challenge'";
    let firewall = Firewall::before(&application(), &format!("{TRUSTED}{rules}"));
    let visit = |path, headers: &str| firewall.status(get(path, headers));
    let trapped = from("203.0.113.1");
    assert_eq!(["/", "/private", "/"].map(|path| visit(path, &trapped)), [200, 403, 429]);

    let crawler = |client| format!("{}\nUser-Agent: a crawler", from(client));
    assert_eq!(["203.0.113.2", "10.0.0.1"].map(|it| visit("/", &crawler(it))), [429, 200]);
    assert_eq!(["/search"; 2].map(|path| visit(path, &from("203.0.113.2"))), [200, 429]);
    let pass = with_pass(&firewall, &crawler("203.0.113.2"));
    assert_eq!(["/", "/search", "/private", "/"].map(|it| visit(it, &pass)), [200, 200, 403, 429]);
}

#[test]
fn a_rate_limit_counts_by_a_parameter_or_by_the_answer() {
    let rules = "[[rate_limit]]\nroute = '/reset'\nby = 'email'\nrequests = 2\nper = '1h'
        [[rate_limit]]\nstatus = 404\nrequests = 2\nper = '1h'";
    let firewall = Firewall::before(&application(), &format!("{TRUSTED}{rules}"));
    let reset = |(last, body): (u8, &str)| {
        firewall.status(post(
            "/reset",
            &format!("{}\n{FORM}", from(&format!("203.0.113.{last}"))),
            body,
        ))
    };
    let one_account = [(1, "email=ann"), (2, "email=ANN"), (3, "email=eve&email=ann")];
    assert_eq!(one_account.map(reset), [200, 200, 429]);
    assert_eq!(
        [(1, "email=bob"), (1, "a=b"), (1, "a=b"), (1, "a=b")].map(reset),
        [200, 200, 200, 429]
    );

    let visit = |path| firewall.status(get(path, &from("203.0.113.9")));
    assert_eq!(
        ["/", "/", "/missing", "/", "/missing", "/"].map(visit),
        [200, 200, 404, 200, 404, 429]
    );
}

#[test]
fn a_ban_by_hand_needs_no_setting() {
    let firewall = Firewall::before(&application(), TRUSTED);
    let visit = get("/", &from("2001:db8::2"));
    firewall.run(&["bans", "add", "2001:db8::1", "--for", "2h"]);
    assert!(firewall.run(&["bans"]).starts_with("2001:db8::/64 until"));
    firewall.wait_for_status(&visit, 403);
    assert!(firewall.ask(&visit).header("retry-after").unwrap().parse::<u32>().unwrap() > 7000);
    firewall.run(&["bans", "lift", "2001:db8::1"]);
    firewall.wait_for_status(&visit, 200);
    for never_banned in ["127.0.0.1", "192.0.2.99"] {
        assert!(!firewall.attempt(&["bans", "add", never_banned]).status.success());
    }
}

#[test]
fn forward_auth_challenges_too() {
    let firewall = Firewall::start(&["--forward-auth", "caddy"], TRUSTED);
    let asking = |method: &str| {
        let line = format!("X-Forwarded-Method: {method}\nX-Forwarded-Uri: /wp-login.php");
        format!("{}\n{line}\nX-Forwarded-Host: a.example", from("203.0.113.1"))
    };
    assert_eq!((0..20).filter(|_| firewall.status(get("/", &asking("POST"))) == 200).count(), 8);
    assert_eq!(firewall.status(get("/", &asking("GET"))), 429);
    assert_eq!(firewall.status(get("/", &with_pass(&firewall, &asking("GET")))), 200);
}

#[test]
fn scan_names_the_same_clients_from_a_log_in_any_order() {
    let line = |client: &str, minute: usize, request: &str, status: u16| {
        let time = format!("01/Jan/2027:{:02}:{:02}:00 +0000", minute / 60, minute % 60);
        format!("{client} - - [{time}] \"{request} HTTP/1.1\" {status} 1 \"-\" \"-\"\n")
    };
    let turns = (0..20).rev().flat_map(|turn| {
        [
            line("203.0.113.1", turn / 4, "POST /xmlrpc.php", 200),
            line("203.0.113.2", turn * 30, "POST /xmlrpc.php", 200),
            line("203.0.113.3", turn / 4, "GET /job", 401),
            line("203.0.113.4", turn / 4, "GET /", 401).replace("- -", "- admin"),
            line("10.0.0.1", turn / 4, &format!("GET /a{turn}.php"), 404),
        ]
    });
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&log, String::from_iter(turns)).unwrap();
    let mut scan = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = scan.arg("scan").arg(log.path()).args(["--clients", "--json"]).output().unwrap();
    let counts = r#""requests":20,"stopped":12,"before":8"#;
    let expected = format!(
        r#"{{"client":"10.0.0.1","behaviour":"scanning",{counts},"time":"2027-01-01T00:01:00.000Z","exempt":true}}
{{"client":"203.0.113.1","behaviour":"guessing",{counts},"time":"2027-01-01T00:02:00.000Z","exempt":false}}
{{"client":"203.0.113.4","behaviour":"guessing","requests":20,"stopped":11,"before":9,"time":"2027-01-01T00:02:00.000Z","exempt":false}}
"#
    );
    assert_eq!(
        (String::from_utf8(output.stdout).unwrap(), output.status.code()),
        (expected, Some(1))
    );
}
