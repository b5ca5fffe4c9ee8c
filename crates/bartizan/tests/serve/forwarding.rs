use std::io::Read;
use std::net::Shutdown;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use crate::rig::*;

const FORWARDING: &str = "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Proto: http\r\n\r\n";

#[test]
fn a_request_arrives_as_it_was_sent() {
    let application = Application::start();
    let firewall = Firewall::start(&["--upstream", &application.url(), "--mode", "monitor"], "");
    let many: String = (0..500).map(|n| format!("X-{n}: {n}\r\n")).collect();
    let long = "a".repeat(70_000);
    let head = format!(
        "PROPFIND //a/./%7e%/\u{e9}|^`{{}}?q=\"<>\"&{long}#x HTTP/1.1\r\nx-A: 1\r\nHOST: Shop.Example:81\r\n\
         Content-Length: 3\r\nX-a: 2\r\nEmpty: \r\nUnder_Score: caf\u{e9}\r\n{many}"
    );
    let hop_by_hop = "Connection: keep-alive, X-Hop, Host, Content-Length\r\nX-Hop: 1\r\nTE: trailers\r\n\
                      Upgrade: h2c\r\nTransfer_Encoding: chunked\r\nContent.Length: 1\r\nProxy: a\r\n";
    let latin1: Vec<u8> = format!("{head}{hop_by_hop}\r\na=b").chars().map(|c| c as u8).collect();
    assert_eq!(firewall.status(latin1), 200);
    let seen = application.only_request();
    assert!(seen.head == format!("{head}{FORWARDING}"));
    assert_eq!(seen.body, b"a=b");
}

#[test]
fn a_chunked_body_arrives_with_a_length_and_no_trailer() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    client.send(
        "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n",
    );
    assert_eq!(client.head().unwrap().status(), 100);
    assert_eq!(
        client.ask(format!("2;x\r\na=\r\n1\r\nb\r\n0\r\nX-Late: {XSS}\r\n\r\n")).status(),
        200
    );
    let seen = application.only_request();
    assert_eq!(seen.header("content-length"), Some("3"));
    assert_eq!((seen.head.lines().count(), &*seen.text()), (6, "a=b"));
}

#[test]
fn ambiguous_framing_never_reaches_the_application() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let chunked = |body: &str| format!("Transfer-Encoding: chunked\r\n\r\n{body}");
    for rest in [
        "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "Content-Length: +1\r\n\r\na",
        "Content-Length: 1, 1\r\n\r\na",
        "Content-Length: 99999999999999999999\r\n\r\n",
        "Content-Length : 1\r\n\r\na",
        "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
        "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n",
        "X: a\rContent-Length: 1\r\n\r\na",
        "Host: b\r\n\r\n",
        &chunked("1\na\r\n0\r\n\r\n"),
        &chunked("1;x\ny\r\na\r\n0\r\n\r\n"),
        &chunked("1\r\nabc\r\n0\r\n\r\n"),
        &chunked("0x1\r\na\r\n0\r\n\r\n"),
        &chunked("\r\n\r\n"),
        &chunked("10000000000000001\r\na\r\n0\r\n\r\n"),
        &chunked("0\r\n"),
    ] {
        let mut client = firewall.client();
        let answer = client.ask(format!(
            "POST / HTTP/1.1\r\nHost: a\r\n{rest}GET /hidden HTTP/1.1\r\nHost: a\r\n\r\n"
        ));
        assert_eq!((answer.status(), client.rest()), (400, vec![]), "{rest:?}");
    }
    assert_eq!(firewall.status(b"\x16\x03\x01"), 400);
    assert_eq!(
        firewall.status("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
        400
    );
    assert!(application.seen().is_empty());
}

#[test]
fn a_host_or_method_that_servers_read_differently_is_refused() {
    let firewall = Firewall::before(&Application::start(), "");
    let status = |host| firewall.status(get("/", &format!("Host: {host}")));
    assert_eq!(["", "a_b-c.example.:", "192.0.2.1:80", "[::1]:80", "[::1]"].map(status), [200; 5]);
    let wrong = ["a.example:x", "a.example:1:2", "a@b", "a/b", "a b", "a,b", "%61", "a..", "[a]"];
    assert_eq!(wrong.map(status), [400; 9]);
    for line in ["GET http://a@b/", "GET'||'a /", "G`id` /"] {
        assert_eq!(firewall.status(format!("{line} HTTP/1.1\r\nHost: a\r\n\r\n")), 400);
    }
}

#[test]
fn a_line_break_after_a_body_begins_no_request() {
    let firewall = Firewall::before(&Application::start(), "");
    let mut client = firewall.client();
    assert_eq!(client.ask([post("/", "", "a=b"), b"\r\n".into()].concat()).status(), 200);
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest(), b"");
}

#[test]
fn a_client_that_closes_its_half_gets_a_slow_answer() {
    let application = Application::answering(|_, peer| {
        std::thread::sleep(Duration::from_millis(1300));
        peer.send(Application::OK);
        true
    });
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    client.send(get("/", "Connection: close"));
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.message().unwrap().text(), "ok");
}

#[test]
fn a_blocked_body_is_not_read_as_the_next_request() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    client
        .send([post(&format!("/{XSS_QUERY}"), "", get("/hidden", "")), get("/next", "")].concat());
    assert_eq!([(); 2].map(|()| client.message().unwrap().status()), [403, 200]);
    assert!(application.only_request().head.starts_with("GET /next "));
}

#[test]
fn an_absolute_target_names_the_host() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    firewall.ask("GET http://b.example?x HTTP/1.1\r\nHost: a.example\r\n\r\n");
    assert_eq!(
        application.only_request().head,
        format!("GET /?x HTTP/1.1\r\nHost: b.example\r\n{FORWARDING}")
    );
}

#[test]
fn each_kind_of_answer_keeps_its_meaning() {
    let application = Application::answering(|request, peer| {
        let path = request.head.split(' ').nth(1).unwrap();
        peer.send(match path {
            "/head" => "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
            "/cached" => {
                "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 304 Same\r\nA: 1\r\ndate: 2\r\nA: 3\r\n\r\n"
            }
            "/cut" => "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
            "/folded" => "HTTP/1.1 204 None\r\nA: 1;\r\n\t2\r\nContent-Length: 5\r\n\r\n",
            "/coded" => "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
            "/junk" => "SSH-2.0\r\n\r\n",
            _ => "HTTP/1.0 200 OK\r\n\r\nuntil the end",
        });
        matches!(path, "/head" | "/cached")
    });
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    client.send("HEAD /head HTTP/1.1\r\nHost: a\r\n\r\n");
    assert_eq!(client.head().unwrap().header("content-length"), Some("9"));
    assert_eq!(
        client.ask(get("/cached", "")).head,
        "HTTP/1.1 304 Same\r\nA: 1\r\ndate: 2\r\nA: 3\r\n\r\n"
    );
    assert_eq!(client.ask(get("/", "")).text(), "until the end");
    let folded = client.ask(get("/folded", ""));
    assert_eq!([folded.header("a"), folded.header("content-length")], [Some("1;  \t2"), None]);
    assert!(folded.header("date").unwrap().ends_with(" GMT"));
    assert_eq!(["/junk", "/coded"].map(|path| client.ask(get(path, "")).status()), [502; 2]);
    client.send(get("/cut", ""));
    assert!(client.message().is_none());

    let mut old = firewall.client();
    assert_eq!(old.ask("GET / HTTP/1.0\r\n\r\n").header("transfer-encoding"), None);
    assert_eq!(old.rest(), b"until the end");
    let mut old = firewall.client();
    old.send("GET /cut HTTP/1.0\r\n\r\n");
    assert!(old.0.read_to_end(&mut Vec::new()).is_err(), "a cut answer must not seem whole");
}

#[test]
fn events_stream_as_they_happen_until_the_client_leaves() {
    let (closed, was_closed) = mpsc::channel();
    let (go, may_go) = mpsc::channel::<()>();
    let may_go = Mutex::new(may_go);
    let application = Application::answering(move |_, peer| {
        peer.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
        for () in may_go.lock().unwrap().iter() {
            peer.send("4\r\ntick\r\n");
        }
        closed.send(peer.rest()).is_err()
    });
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    client.send(get("/events", ""));
    assert_eq!(client.head().unwrap().status(), 200);
    for _ in 0..3 {
        go.send(()).unwrap();
        assert_eq!(client.chunk().unwrap(), b"tick");
    }
    drop((go, client));
    was_closed.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_websocket_is_inspected_only_at_its_handshake() {
    let application = Application::answering(|request, peer| {
        if request.head.starts_with("GET /refused") {
            peer.send(Application::OK);
            return true;
        }
        assert_eq!(request.header("upgrade"), Some("websocket"));
        peer.send("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\nhi");
        let heard = peer.rest();
        peer.send(heard);
        false
    });
    let firewall = Firewall::before(&application, "");
    let handshake = |path: &str| get(path, "Connection: keep-alive, Upgrade\nUpgrade: WebSocket");
    assert_eq!(firewall.status(handshake(&format!("/{XSS_QUERY}"))), 403);

    let mut client = firewall.client();
    assert_eq!(client.ask(handshake("/refused")).status(), 200);
    assert_eq!(client.ask(get(&format!("/{XSS_QUERY}"), "")).status(), 403);
    assert_eq!(client.ask(handshake("/chat")).status(), 101);
    assert_eq!(client.exactly(2).unwrap(), b"hi");
    client.send(XSS);
    client.0.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest(), XSS.as_bytes());
}
