//! What it takes to stand at the edge without another proxy.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::{fs, thread};

use crate::rig::*;

fn before_all(urls: &[String], config: &str) -> Firewall {
    Firewall::start(&[], &format!("upstream = {urls:?}\n{config}"))
}

#[test]
fn instances_take_turns_and_one_that_is_down_fails_no_request() {
    let (a, b) = (Application::start(), Application::start());
    let (refusing, silent) =
        (format!("http://127.0.0.1:{}", free_port()), Application::answering(|_, _| false));
    let firewall = before_all(&[a.url(), b.url()], "");
    (0..10).for_each(|_| assert_eq!(firewall.status(get("/", "")), 200));
    assert_eq!([a.seen().len(), b.seen().len()], [5, 5]);

    let firewall = before_all(&[refusing.clone(), a.url()], "");
    (0..6).for_each(|_| assert_eq!(firewall.status(post("/", "", "a=b")), 200));
    firewall.line(&format!("the upstream {refusing} is down"));
    assert!(firewall.admin("/metrics").text().contains(&format!("upstream=\"{refusing}\"}} 0")));

    // A POST that reached an instance may have been acted on.
    assert_eq!(before_all(&[silent.url(), b.url()], "").status(get("/", "")), 200);
    assert_eq!(before_all(&[silent.url(), b.url()], "").status(post("/", "", "a=b")), 502);
    assert_eq!(b.seen().len(), 1);
}

#[test]
fn a_health_check_takes_an_instance_out_and_brings_it_back() {
    let is_healthy = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&is_healthy);
    let a = Application::answering(move |request, peer| {
        let is_failing = request.head.starts_with("GET /healthz") && !seen.load(Relaxed);
        peer.send(if is_failing { "HTTP/1.1 503 No\r\n\r\n" } else { Application::OK });
        true
    });
    let b = Application::start();
    let firewall = before_all(
        &[a.url(), b.url()],
        "[proxy]\nhealth_check = '/healthz'\nhealth_interval = '1s'",
    );
    let reaching_a = || {
        (0..4).for_each(|_| assert_eq!(firewall.status(get("/page", "")), 200));
        a.seen().iter().filter(|request| request.head.contains("/page")).count()
    };
    firewall.line("its health check got 503");
    assert_eq!(reaching_a(), 0);
    is_healthy.store(true, Relaxed);
    firewall.line(&format!("{} is up", a.url()));
    assert_eq!(reaching_a(), 2);
}

#[test]
fn a_sticky_client_keeps_to_one_instance() {
    let (a, b) = (Application::start(), Application::start());
    let firewall =
        before_all(&[a.url(), b.url()], "trusted_proxies = '127.0.0.1'\nproxy.sticky = true");
    let shares = Vec::from_iter((0..20).map(|client| {
        (0..3).for_each(|_| _ = firewall.ask(order(client, "1")));
        [a.seen().len(), b.seen().len()]
    }));
    assert!(shares.iter().all(|share| share.contains(&3)), "{shares:?}");
    assert!(shares.contains(&[3, 0]) && shares.contains(&[0, 3]));
}

#[test]
fn an_upstream_may_be_a_unix_socket() {
    let firewall = Firewall::start(&[], "upstream = 'unix:app.sock'");
    let listener = UnixListener::bind(firewall.path("app.sock")).unwrap();
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        while stream.read(&mut [0; 1000]).is_ok_and(|count| count > 0) {
            stream.write_all(Application::OK.as_bytes()).unwrap();
        }
    });
    (0..3).for_each(|_| assert_eq!(firewall.ask(get("/", "")).text(), "ok"));
}

#[test]
fn the_proxy_protocol_is_believed_from_trusted_proxies_only() {
    let application = Application::start();
    let firewall =
        Firewall::before(&application, "proxy_protocol = true\ntrusted_proxies = '127.0.0.1'");
    let v1 = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 80\r\n";
    let v2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\x02\x07\xc0\0\x02\x01\x0f\xa0\0\x50";
    for header in [&v1[..], v2] {
        assert_eq!(firewall.status([header, &get("/", "X-Forwarded-For: 10.0.0.1")].concat()), 200);
        assert_eq!(application.only_request().header("x-forwarded-for"), Some("192.0.2.7"));
    }
    let mut bare = firewall.client();
    bare.send(get("/", ""));
    assert!(bare.message().is_none());
    firewall.line("no valid PROXY header");

    let firewall =
        Firewall::before(&application, "proxy_protocol = true\ntrusted_proxies = '10.0.0.1'");
    assert_eq!(firewall.status([&v1[..], &get("/", "")].concat()), 400);
    assert_eq!(firewall.status(get("/", "")), 200);
}

#[test]
fn the_access_log_is_masked_reopened_and_readable_by_scan() {
    for format in ["combined", "json"] {
        let config = format!("access_log = 'access'\naccess_log_format = '{format}'");
        let application = Application::start();
        let firewall = Firewall::before(&application, &config);
        let lines = |name: &str, count| {
            let read = || fs::read_to_string(firewall.path(name)).ok();
            wait_for("the lines", || read().filter(|text| text.lines().count() == count))
        };
        firewall.ask(get(
            "/a?password=hunter2&page=2",
            "User-Agent: \" 200 \"x\nReferer: http://a/?token=hunter2",
        ));
        firewall.ask(get(&format!("/{XSS_QUERY}"), ""));
        let text = lines("access", 2);
        assert!(
            text.contains("page=2") && text.contains("403") && !text.contains("hunter2"),
            "{text}"
        );

        let mut scan = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
        let found = scan.args(["scan", "--json"]).arg(firewall.path("access")).output().unwrap();
        let found: serde_json::Value = serde_json::from_slice(&found.stdout).unwrap();
        assert_eq!([&found["class"], &found["client"]], ["xss", "127.0.0.1"]);
        let metrics = firewall.admin("/metrics").text();
        assert!(metrics.contains(r#"bartizan_responses_total{site="default",code="403"} 1"#));

        fs::rename(firewall.path("access"), firewall.path("access.1")).unwrap();
        firewall.reload(&config);
        firewall.ask(get("/", ""));
        lines("access", 1);
    }
}

#[test]
fn check_tries_the_access_log_and_creates_no_file() {
    let folder = tempfile::tempdir().unwrap();
    for (path, status) in [("access", 0), ("missing/access", 2)] {
        let config = folder.path().join("bartizan.toml");
        fs::write(&config, format!("upstream = 'http://127.0.0.1:1'\naccess_log = '{path}'"))
            .unwrap();
        let mut check = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
        let output = check.arg("check").arg("--config").arg(config).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{output:?}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_site_has_its_own_block_page_and_headers() {
    let application = Application::answering(|_, peer| {
        peer.send("HTTP/1.1 204 OK\r\nServer: old\r\nX-Frame-Options: ALLOW\r\n\r\n");
        true
    });
    let firewall = Firewall::before(&application, "");
    fs::write(firewall.path("no.html"), "<style>p{}</style><p>Sorry: {{event}}").unwrap();
    firewall.reload(
        "[proxy]\nblock_page = 'no.html'\nrequest_headers.remove = 'X-User'
        response_headers = { remove = 'server', set = { X-Frame-Options = 'DENY' } }
        [[site]]\nhost = 'shop.example'\nproxy.request_headers.set = { X-Tenant = 'shop' }",
    );
    let refusal = firewall.ask(get(&format!("/{XSS_QUERY}"), "Accept: text/html"));
    assert_eq!(refusal.text(), format!("<style>p{{}}</style><p>Sorry: {}", refusal.event_id()));

    let answer = firewall.ask(get("/", "x-user: root\nX_User: root\nX-Tenant: other"));
    assert_eq!([answer.header("server"), answer.header("x-frame-options")], [None, Some("DENY")]);
    let request = application.only_request();
    assert!(!request.head.contains("root") && !request.head.contains("other"), "{}", request.head);
    assert_eq!(request.header("x-tenant"), Some("shop"));
    assert!(firewall.reload("proxy.request_headers.remove = 'Content-Length'").contains("framed"));
}

#[test]
fn a_streamed_upload_arrives_as_it_is_sent_and_is_cut_off_at_an_attack() {
    let (listener, (tell, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut bytes = Vec::new();
            _ = stream.unwrap().read_to_end(&mut bytes);
            tell.send(bytes).unwrap();
        }
    });
    let firewall = before_all(&[url], "proxy.stream_uploads = '/files/**'");
    let filler = "tea and cake ".repeat(80_000);

    let broken = post("/files/1", "", filler.repeat(2));
    firewall.client().send(&broken[..filler.len()]);
    assert!(received.recv().unwrap().len() > filler.len() - (300 << 10));

    for after in ["", &filler] {
        let attack = post("/files/1", "", format!("{filler}{XSS}{after}"));
        assert_eq!(firewall.status(&attack), 403);
        assert!(received.recv().unwrap().len() < attack.len());
    }
}

#[test]
fn a_streamed_upload_arrives_whole_in_either_framing() {
    let application = Application::start();
    let firewall = Firewall::before(
        &application,
        "proxy.stream_uploads = '/files/**'\nserver_limits.spool = '1 kB'",
    );
    let body = "tea and cake ".repeat(80_000);
    let head = "POST /files/1 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    let chunked = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    for request in [post("/files/1", "", &body), chunked.into()] {
        assert_eq!(firewall.status(request), 200);
        assert!(application.only_request().body == body.as_bytes());
    }
    assert_eq!(firewall.status(post("/other", "", &body)), 413);
}

#[test]
fn other_upgrades_pass_by_route_and_never_to_http2() {
    let application = Application::answering(|request, peer| {
        let Some(protocol) = request.header("upgrade") else {
            peer.send("HTTP/1.1 426 No\r\nUpgrade: SPDY/3.1\r\nContent-Length: 0\r\n\r\n");
            return true;
        };
        peer.send(format!("HTTP/1.1 101 Go\r\nUpgrade: {protocol}\r\nConnection: upgrade\r\n\r\n"));
        let heard = peer.exactly(4).unwrap();
        peer.send(heard);
        false
    });
    // Otherwise the detector would block the path with `..` before the route is consulted.
    let firewall =
        Firewall::before(&application, "mode = 'monitor'\nproxy.upgrades = '/pods/*/exec'");
    let asking =
        |path, protocol| post(path, &format!("Connection: Upgrade\nUpgrade: {protocol}"), "");
    let mut client = firewall.client();
    let answer = client.ask(asking("/pods/a/exec", "SPDY/3.1"));
    assert_eq!((answer.status(), answer.header("upgrade")), (101, Some("SPDY/3.1")));
    client.send("ping");
    assert_eq!(client.rest(), b"ping");

    for (path, protocol) in
        [("/other", "SPDY/3.1"), ("/pods/a/exec", "h2c"), ("/pods/../exec", "x")]
    {
        let answer = firewall.ask(asking(path, protocol));
        assert_eq!((answer.status(), answer.header("upgrade")), (426, Some("SPDY/3.1")), "{path}");
    }
}
