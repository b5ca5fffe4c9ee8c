use crate::rig::*;

const TRUSTED: &str = "trusted_proxies = ['127.0.0.1', '10.0.0.0/8']\n";
const STRICT: &str = "allow = '192.0.2.99'
    ban = { attacks = 2, within = '10m', duration = '1h' }
    [[deny]]\nclients = '198.51.100.0/24'
    [[deny]]\nroute = '/xmlrpc.php'
    [[rate_limit]]\nmethod = 'POST'\nroute = '/login'\nrequests = 2\nper = '1h'";

fn from(client: &str) -> String {
    format!("X-Forwarded-For: {client}")
}

fn attack(client: &str) -> Vec<u8> {
    get(&format!("/{XSS_QUERY}"), &from(client))
}

#[test]
fn the_client_is_the_last_address_that_is_not_a_trusted_proxy() {
    let application = Application::start();
    let firewall = Firewall::before(&application, TRUSTED);
    for (chain, client) in [
        ("192.0.2.99, 203.0.113.5, 10.1.1.1", "203.0.113.5"),
        ("192.0.2.99\nX-Forwarded-For: [2001:db8::1]:443", "2001:db8::1"),
        ("192.0.2.99, unknown", "127.0.0.1"),
    ] {
        assert_eq!(firewall.event_of(&firewall.ask(attack(chain)))["client"], client);
    }
    firewall.ask(get("/", "X-Forwarded-For: 203.0.113.5\nX-Forwarded-Proto: https"));
    let seen = application.only_request();
    assert_eq!(seen.header("x-forwarded-for"), Some("203.0.113.5, 127.0.0.1"));
    assert_eq!(seen.header("x-forwarded-proto"), Some("https"));
}

#[test]
fn denials_limits_and_bans_yield_to_the_allow_list_and_outlive_a_reload() {
    let config = format!("{TRUSTED}{STRICT}");
    let firewall = Firewall::before(&Application::start(), &config);
    let visit = |path, client| firewall.status(get(path, &from(client)));
    let login = |client| firewall.status(post("/login", &from(client), "a=b"));

    assert_eq!([visit("/", "198.51.100.7"), visit("//xmlrpc.php/a", "192.0.2.1")], [403; 2]);
    assert_eq!(["192.0.2.1"; 3].map(login), [200, 200, 429]);
    assert_eq!([login("192.0.2.2"), visit("/login", "192.0.2.1")], [200; 2]);
    assert_eq!(["2001:db8::1", "2001:db8::2", "2001:db8::3"].map(login), [200, 200, 429]);
    for (client, after_two_attacks) in [("192.0.2.3", 403), ("192.0.2.99", 200)] {
        for then in [200, after_two_attacks] {
            assert_eq!([firewall.status(attack(client)), visit("/", client)], [403, then]);
        }
    }
    assert_eq!(["192.0.2.99"; 3].map(login), [200; 3]);
    assert_eq!(visit("/xmlrpc.php", "192.0.2.99"), 200);

    firewall.reload(&config);
    assert_eq!([login("192.0.2.1"), visit("/", "192.0.2.3")], [429, 403]);
    firewall.reload(&format!("mode = 'monitor'\n{config}"));
    assert_eq!([login("192.0.2.1"), visit("/", "192.0.2.3"), visit("/", "198.51.100.7")], [200; 3]);
}

#[test]
fn a_ban_ends() {
    let config = "ban = { attacks = 1, within = '1m', duration = '1s' }";
    let firewall = Firewall::before(&Application::start(), config);
    let mut client = firewall.client();
    client.send([get(&format!("/{XSS_QUERY}"), ""), get("/", "")].concat());
    assert_eq!([(); 2].map(|()| client.message().unwrap().status()), [403; 2]);
    wait_for("the ban's end", || (firewall.status(get("/", "")) == 200).then_some(()));
}

#[test]
fn an_unconfigured_local_proxy_is_named_but_not_believed_or_punished() {
    let firewall =
        Firewall::before(&Application::start(), &STRICT.replace("192.0.2.99", "127.0.0.1"));
    for _ in 0..3 {
        assert_eq!(firewall.event_of(&firewall.ask(attack("192.0.2.1")))["client"], "127.0.0.1");
        assert_eq!(firewall.status(post("/login", &from("198.51.100.7"), "a=b")), 200);
    }
    assert_eq!(firewall.status(get("/xmlrpc.php", &from("192.0.2.1"))), 403);
    assert_eq!(firewall.log().matches("set trusted_proxies").count(), 1);
}
