//! HTTP/2 by prior knowledge. Over TLS it is the same code.

use std::future::poll_fn;
use std::io::Write;

use http::Request;

use crate::rig::*;

#[tokio::test]
async fn a_client_is_told_to_continue_and_gets_early_hints() {
    let application = Application::answering(|_, peer| {
        peer.send(format!("HTTP/1.1 103 Hints\r\nLink: </a.css>\r\n\r\n{}", Application::OK));
        true
    });
    let firewall = Firewall::before(&application, "");
    let request = Request::put("http://a/").header("expect", "100-continue");
    let (mut response, mut upload) = Http2::plain(firewall.port).await.begin(request, false).await;
    let mut interim =
        async || poll_fn(|cx| response.poll_informational(cx)).await.unwrap().unwrap();
    assert_eq!(interim().await.status(), 100);
    upload.send_data("a=b".into(), true).unwrap();
    assert_eq!(interim().await.headers()["link"], "</a.css>");
    assert_eq!(response.await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_body_of_another_length_than_declared_never_reaches_the_application() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let client = Http2::plain(firewall.port).await;
    for (declared, ending) in [(2, "data"), (9, "data"), (9, "trailers"), (9, "reset")] {
        let path = format!("/{ending}/{declared}");
        let request = Request::post(format!("http://a{path}")).header("content-length", declared);
        let (mut response, mut upload) =
            client.begin(request.header("expect", "100-continue"), false).await;
        poll_fn(|context| response.poll_informational(context)).await;
        upload.send_data("a=b".into(), ending == "data").unwrap();
        match ending {
            "trailers" => upload.send_trailers(Default::default()).unwrap(),
            "reset" => upload.send_reset(h2::Reason::NO_ERROR),
            _ => {}
        }
        assert!(response.await.is_err());
        assert_eq!(client.ask(Request::get("http://a/"), b"").await.0, 200);
        assert_eq!(firewall.event(&path)["reason"], "abandoned");
        assert!(application.only_request().head.starts_with("GET / "));
    }
}

#[tokio::test]
async fn slow_streams_time_out_and_the_connection_goes_on() {
    let (freed, mut was_freed) = tokio::sync::mpsc::unbounded_channel();
    let application = Application::answering(move |_, peer| {
        peer.send("HTTP/1.1 200 OK\r\n\r\n");
        while peer.0.get_mut().write_all(&[0; 1 << 16]).is_ok() {}
        freed.send(()).is_err()
    });
    let firewall = Firewall::before(&application, "timeouts.client = '2s'");
    let client = Http2::plain(firewall.port).await;
    let _unread = client.begin(Request::get("http://a/"), true).await;
    let (stalled, _upload) = client.begin(Request::post("http://a/"), false).await;
    assert_eq!(stalled.await.unwrap().status(), 408);
    was_freed.recv().await.unwrap();
    let attack = Request::head(format!("http://a/{XSS_QUERY}"));
    assert_eq!(client.ask(attack, b"").await.0, 403);
}

#[test]
fn a_connection_that_never_finishes_a_head_is_closed() {
    let firewall = Firewall::before(&Application::start(), "timeouts.client = '1s'");
    let mut client = firewall.client();
    let (settings, open_headers) = (b"\0\0\0\x04\0\0\0\0\0", b"\0\0\x01\x01\0\0\0\0\x01\x82");
    client.send([&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], settings, open_headers].concat());
    let go_away = b"\0\0\x08\x07\0\0\0\0\0";
    assert!(client.rest().windows(go_away.len()).any(|frame| frame == go_away));
}
