use tokio_rustls::rustls::pki_types::CertificateDer;

use crate::rig::*;

const CONFIG: &str = "listen_tls = '0'
    [[certificate]]\ncert = 'a.example.pem'\nkey = 'a.example.key'
    [[certificate]]\ncert = 'b.example.pem'\nkey = 'b.example.key'";

/// Starts without TLS and gains it by a reload.
fn with_tls(
    application: &Application,
    more: &str,
) -> (Firewall, u16, [CertificateDer<'static>; 2]) {
    let firewall = Firewall::before(application, "");
    let roots = ["a.example", "b.example"].map(|name| certify(&firewall.path(""), name));
    firewall.reload(&format!("{more}\n{CONFIG}"));
    let port = firewall.port_after("listening on https");
    (firewall, port, roots)
}

#[tokio::test]
async fn http2_requests_are_inspected_and_passed_on_as_http1() {
    let application = Application::answering(|request, peer| {
        peer.send(format!(
            "HTTP/1.1 200 OK\r\nKeep-Alive: 1\r\nContent-Length: {}\r\n\r\n",
            request.body.len()
        ));
        peer.send(&request.body);
        true
    });
    let (_firewall, port, [root, _]) = with_tls(&application, "");
    let sender = Http2::secure(port, "a.example", &root).await.unwrap();
    let to = |path: &str| http::Request::post(format!("https://a.example{path}"));

    let body = "word ".repeat(300_000).into_bytes();
    let request = to("/x?y").header("cookie", "a=1").header("cookie", "b=2");
    assert!(sender.ask(request, &body).await == (200, body));
    let seen = application.only_request();
    assert!(seen.head.starts_with("POST /x?y HTTP/1.1\r\nhost: a.example\r\ncookie: a=1; b=2\r\n"));
    assert_eq!(seen.header("x-forwarded-proto"), Some("https"));

    assert_eq!(sender.ask(to("/"), XSS.as_bytes()).await.0, 403);
    assert_eq!(sender.ask(to(&format!("/{XSS_QUERY}")), b"").await.0, 403);
    assert_eq!(sender.ask(to("/").header("host", "b.example"), b"").await.0, 400);
    assert!(application.seen().is_empty());
}

#[tokio::test]
async fn certificates_are_chosen_by_name_and_reloaded() {
    let (firewall, port, [_, old]) = with_tls(&Application::start(), "");
    let kept = Http2::secure(port, "b.example", &old).await.unwrap();
    let new = certify(&firewall.path(""), "b.example");
    firewall.reload(CONFIG);
    assert!(Http2::secure(port, "b.example", &old).await.is_none());
    assert_eq!(kept.ask(http::Request::get("https://b.example/"), b"").await.0, 200);

    assert!(
        firewall.reload(&CONFIG.replace("b.example.key", "a.example.key")).contains("cannot serve")
    );
    assert!(Http2::secure(port, "b.example", &new).await.is_some());
}

#[test]
fn an_https_upstream_is_verified() {
    let application = Application::start();
    let (inner, port, _) = with_tls(&application, "https_only = true");
    let redirect = inner.ask(get("/a?b", "Host: a.example:80"));
    assert!(
        redirect.status() == 308
            && redirect.header("location").unwrap().starts_with("https://a.example:")
    );

    for (ca, name, status) in [("a", "a", 200), ("b", "a", 502), ("a", "c", 502)] {
        let ca = inner.path(&format!("{ca}.example.pem"));
        let config = format!(
            "upstream = {{ url = 'https://127.0.0.1:{port}', ca = {ca:?}, tls_name = '{name}.example' }}"
        );
        let outer = Firewall::start(&[], &config);
        assert_eq!([(); 2].map(|()| outer.status(post("/", "", "a=b"))), [status; 2]);
    }
    assert_eq!(application.seen().len(), 2);
}

#[test]
fn a_handshake_that_stalls_is_ended() {
    let (_firewall, port, _) = with_tls(&Application::start(), "timeouts.client = '300ms'");
    let mut client = Client::to(port);
    client.send(b"\x16\x03\x01\x02\x00\x01");
    assert_eq!(client.rest(), b"");
}
