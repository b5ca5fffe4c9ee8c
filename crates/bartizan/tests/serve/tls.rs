use std::fs;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use h2::client::SendRequest;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::rig::*;

/// Writes NAME.pem and NAME.key.
fn certify(folder: &Path, name: &str) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    fs::write(folder.join(format!("{name}.pem")), made.cert.pem()).unwrap();
    fs::write(folder.join(format!("{name}.key")), made.key_pair.serialize_pem()).unwrap();
    made.cert.der().clone()
}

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

#[expect(deprecated, reason = "ring is the one provider that is built")]
async fn connect(
    port: u16,
    name: &'static str,
    root: &CertificateDer<'static>,
) -> Option<SendRequest<Bytes>> {
    let mut roots = RootCertStore::empty();
    roots.add(root.clone()).unwrap();
    let mut config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let tcp = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    let tls =
        TlsConnector::from(Arc::new(config)).connect(name.try_into().unwrap(), tcp).await.ok()?;
    let (sender, connection) = h2::client::handshake(tls).await.unwrap();
    tokio::spawn(connection);
    Some(sender)
}

async fn ask(
    sender: &SendRequest<Bytes>,
    request: http::request::Builder,
    body: &[u8],
) -> (u16, Vec<u8>) {
    let mut sender = sender.clone().ready().await.unwrap();
    let (response, mut upload) =
        sender.send_request(request.body(()).unwrap(), body.is_empty()).unwrap();
    if !body.is_empty() {
        upload.send_data(Bytes::copy_from_slice(body), true).unwrap();
    }
    let (head, mut download) = response.await.unwrap().into_parts();
    let mut all = Vec::new();
    while let Some(piece) = download.data().await {
        let piece = piece.unwrap();
        download.flow_control().release_capacity(piece.len()).unwrap();
        all.extend(piece);
    }
    (head.status.as_u16(), all)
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
    let sender = connect(port, "a.example", &root).await.unwrap();
    let to = |path: &str| http::Request::post(format!("https://a.example{path}"));

    let body = "word ".repeat(300_000).into_bytes();
    let request = to("/x?y").header("cookie", "a=1").header("cookie", "b=2");
    assert!(ask(&sender, request, &body).await == (200, body));
    let seen = application.only_request();
    assert!(seen.head.starts_with("POST /x?y HTTP/1.1\r\nhost: a.example\r\ncookie: a=1; b=2\r\n"));
    assert_eq!(seen.header("x-forwarded-proto"), Some("https"));

    assert_eq!(ask(&sender, to("/"), XSS.as_bytes()).await.0, 403);
    assert_eq!(ask(&sender, to(&format!("/{XSS_QUERY}")), b"").await.0, 403);
    assert_eq!(ask(&sender, to("/").header("host", "b.example"), b"").await.0, 400);
    assert!(application.seen().is_empty());
}

#[tokio::test]
async fn http2_works_without_tls_by_prior_knowledge() {
    let firewall = Firewall::before(&Application::start(), "");
    let tcp = TcpStream::connect(("127.0.0.1", firewall.port)).await.unwrap();
    let (sender, connection) = h2::client::handshake(tcp).await.unwrap();
    tokio::spawn(connection);
    assert_eq!(ask(&sender, http::Request::get("http://a/"), b"").await, (200, b"ok".to_vec()));
}

#[tokio::test]
async fn certificates_are_chosen_by_name_and_reloaded() {
    let (firewall, port, [_, old]) = with_tls(&Application::start(), "");
    let kept = connect(port, "b.example", &old).await.unwrap();
    let new = certify(&firewall.path(""), "b.example");
    firewall.reload(CONFIG);
    assert!(connect(port, "b.example", &old).await.is_none());
    assert_eq!(ask(&kept, http::Request::get("https://b.example/"), b"").await.0, 200);

    assert!(
        firewall.reload(&CONFIG.replace("b.example.key", "a.example.key")).contains("cannot serve")
    );
    assert!(connect(port, "b.example", &new).await.is_some());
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
