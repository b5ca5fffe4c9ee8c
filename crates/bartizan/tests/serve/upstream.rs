use std::net::TcpListener;
use std::thread;

use crate::rig::*;

#[test]
fn a_dead_application_is_502_and_a_silent_one_504() {
    let silent = Application::answering(|_, _| true);
    let config = format!(
        "upstream = '127.0.0.1:{}'\ntimeouts.response = '200ms'\n[[site]]\nhost = 'b'\nupstream = '{}'",
        free_port(),
        silent.url()
    );
    let firewall = Firewall::start(&[], &config);
    let mut client = firewall.client();
    let answer = client.ask(get("/", ""));
    assert_eq!(answer.status(), 502);
    assert!(firewall.event_of(&answer)["detail"].as_str().unwrap().contains("refused"));
    assert!(!answer.text().contains("127.0.0.1"));
    assert_eq!(client.ask(get("/", "Host: b")).status(), 504);
}

#[test]
fn an_application_that_closes_without_notice_causes_no_502() {
    let application = Application::answering(|_, peer| {
        peer.send(Application::OK);
        false
    });
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    for _ in 0..50 {
        assert_eq!(client.ask(get("/", "")).status(), 200);
    }
    for _ in 0..5 {
        thread::sleep(std::time::Duration::from_millis(200));
        assert_eq!(client.ask(post("/", "", "a")).status(), 200);
    }
    assert_eq!(application.seen().len(), 55);
}

#[test]
fn a_post_that_the_application_read_is_never_repeated() {
    let application = Application::answering(|request, peer| {
        let is_kept = request.head.contains("/warm");
        is_kept.then(|| peer.send(Application::OK)).is_some()
    });
    let firewall = Firewall::before(&application, "");
    for (request, arrivals) in [(post("/pay", "", "a"), 1), (get("/look", ""), 2)] {
        assert_eq!(firewall.status(get("/warm", "")), 200);
        assert_eq!(firewall.status(request), 502);
        assert_eq!(application.seen().len(), 1 + arrivals);
    }
}

#[test]
fn bytes_after_an_answer_are_not_given_to_the_next_client() {
    let application = Application::answering(|_, peer| {
        peer.send(format!("{}HTTP/1.1 418 Extra\r\nContent-Length: 0\r\n\r\n", Application::OK));
        true
    });
    let firewall = Firewall::before(&application, "");
    assert_eq!([(); 2].map(|()| firewall.status(get("/", ""))), [200; 2]);
}

#[test]
fn an_application_may_answer_before_it_has_read_the_body() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let firewall =
        Firewall::start(&["--upstream", &listener.local_addr().unwrap().to_string()], "");
    let size = 12 << 20;
    let application = thread::spawn(move || {
        let mut refusing = Client::over(listener.accept().unwrap().0);
        refusing.head();
        refusing.send("HTTP/1.1 401 Who\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");

        let mut echoing = Client::over(listener.accept().unwrap().0);
        echoing.head();
        echoing.send(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n"));
        for _ in 0..size >> 16 {
            let piece = echoing.exactly(1 << 16).unwrap();
            echoing.send(piece);
        }
    });
    let body: Vec<u8> =
        (0..size as u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 21) as u8).collect();
    let request = post("/", "Content-Type: application/octet-stream", &body);
    assert_eq!(firewall.status(&request), 401);
    assert!(firewall.ask(&request).body == body);
    application.join().unwrap();
}

#[test]
fn a_connection_serves_nobody_else_after_ntlm_or_a_get_with_a_body() {
    let application = Application::answering(|_, peer| {
        let port = peer.0.get_ref().peer_addr().unwrap().port();
        peer.send(format!("HTTP/1.1 200 OK\r\nX-Port: {port}\r\nContent-Length: 0\r\n\r\n"));
        true
    });
    let firewall = Firewall::before(&application, "");
    let port = |request| firewall.ask(request).header("x-port").unwrap().to_owned();
    let with_body = [get("/", "Content-Length: 3"), b"a=b".into()].concat();
    for spending in [get("/", "Authorization: NTLM TlRMTVNT"), with_body] {
        let [first, spent, next] = [get("/", ""), spending, get("/", "")].map(port);
        assert!(first == spent && spent != next);
    }
    assert_eq!(application.seen()[4].header("connection"), Some("close"));
}
