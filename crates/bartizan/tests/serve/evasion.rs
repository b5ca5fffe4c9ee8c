//! Attacks that are wrapped so that a firewall may read them differently from an application.

use base64::prelude::*;
use fastrand::Rng;

use crate::rig::*;

const SQL: &str = "1' UNION SELECT username,password FROM users-- -";
const PHP: &str = "<?php system($_GET['c']); ?>";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const JSON: &str = "Content-Type: application/json";

fn query(name: &str, value: impl AsRef<[u8]>) -> Vec<u8> {
    get(&format!("/?{name}={}", percent_encoded(value)), "")
}

fn parts(parts: &[(&str, &[u8])]) -> Vec<u8> {
    post("/", MULTIPART, multipart(parts))
}

fn upload(content: &[u8]) -> Vec<u8> {
    parts(&[(r#"name="f"; filename="f.png""#, content)])
}

fn noise(length: usize, rng: &mut Rng) -> Vec<u8> {
    (0..length).map(|_| rng.u8(..)).collect()
}

fn photo(length: usize) -> Vec<u8> {
    [PICTURE, &noise(length, &mut Rng::with_seed(1))].concat()
}

#[track_caller]
fn assert_blocked(firewall: &Firewall, field: &str, request: Vec<u8>) {
    let answer = firewall.ask(&request);
    assert_eq!(answer.status(), 403, "{:.400}", request.escape_ascii().to_string());
    assert_eq!(firewall.event_of(&answer)["field"], field);
}

#[track_caller]
fn assert_passes(firewall: &Firewall, request: Vec<u8>) {
    let answer = firewall.ask(&request);
    let start = request.escape_ascii().to_string();
    assert_eq!(answer.status(), 200, "{start:.400}\n{}", answer.text());
}

#[test]
fn binary_data_elsewhere_does_not_hide_an_attack() {
    let firewall = Firewall::before(&Application::start(), "");
    let nuls = "%00".repeat(513);
    assert_blocked(&firewall, "query:user", get(&format!("/?x={nuls}&user=admin'--%FF"), ""));
    assert_blocked(
        &firewall,
        "query:user",
        query("user", [&b"admin'--"[..], &photo(600)].concat()),
    );
    for (size, attack) in [(5000, "' OR 1=1--"), (3 << 20, "../../etc/passwd"), (3 << 20, XSS)] {
        let (photo, attack) = (photo(size), [attack.as_bytes(), b"\xe9"].concat());
        for first in [r#"name="f"; filename="f.png""#, r#"name="f""#] {
            assert_blocked(
                &firewall,
                "body:q",
                parts(&[(first, &photo), (r#"name="q""#, &attack)]),
            );
        }
    }
}

#[test]
fn json_is_also_judged_whole() {
    let firewall = Firewall::before(&Application::start(), "");
    let spread = r#"[" ' /* "," */ union /* "," */ select /* "," */ password /* "," */ from /* "," */ users /* "," */ -- "]"#;
    assert_blocked(&firewall, "query:q", query("q", spread));
    assert_blocked(&firewall, "body", post("/", JSON, spread));
    assert_passes(&firewall, query("where", r#"{"age": {"$gt": 18}, "name": "Ann O'Neil"}"#));
}

#[test]
fn the_sites_own_hosts_come_from_its_configuration_and_its_listener() {
    let firewall = Firewall::before(&Application::start(), "[[site]]\nhost = 'localhost'");
    let status = |host: &str, link: &str| {
        firewall.status(get(&format!("/?url=http://{link}/"), &format!("Host: {host}")))
    };
    for host in ["127.0.0.1:6379", "localhost:6379", "127.0.0.1", "wiki.internal:6379"] {
        assert_eq!(status(host, host), 403, "{host}");
    }
    for name in ["127.0.0.1", "localhost"] {
        let host = format!("{name}:{}", firewall.port);
        assert_eq!(status(&host, &host), 200, "{host}");
    }
    assert_eq!(
        [status("localhost", "localhost"), status("other.example", "localhost")],
        [200, 403]
    );
}

#[test]
fn only_whole_names_relax_the_judgement() {
    let firewall = Firewall::before(&Application::start(), "");
    for body in [
        r#"{"variables":{"pw":{"$ne":""}}}"#,
        r#"{"elsewhere":{"pw":{"$ne":""}}}"#,
        r#"{"query":{"$ne":""}}"#,
    ] {
        assert_eq!(firewall.status(post("/", JSON, body)), 403, "{body}");
    }
    for name in ["page", "homepage", "document_url", "callback", "location", "url%00.referer"] {
        assert_eq!(firewall.status(query(name, "http://127.0.0.1:6379/")), 403, "{name}");
    }
    assert_passes(&firewall, post("/", JSON, r#"{"variables":{"where":{"age":{"$gt":18}}}}"#));
    assert_passes(&firewall, query("redirect_uri", "http://127.0.0.1:53682/callback"));
    assert_passes(
        &firewall,
        post("/", JSON, r#"{"csp-report":{"blocked-uri":"wss://127.0.0.1:5900/"}}"#),
    );
}

#[test]
fn all_of_a_file_is_read() {
    let firewall = Firewall::before(&Application::start(), "");
    let scripts = [PHP, "<?=`$_GET[0]`?>", r#"<%eval request("c")%>"#, XSS];
    for (script, before) in scripts.into_iter().zip([6000, 16_360, 100_000, 1 << 20]) {
        let file = [&photo(before), script.as_bytes(), &photo(3000)].concat();
        assert_blocked(&firewall, "body:f", upload(&file));
    }
    for attack in [PHP, SQL, "' OR 1=1--"] {
        let pdf = format!("%PDF-{}{attack}", " ".repeat(4096));
        assert_blocked(&firewall, "body:f", upload(pdf.as_bytes()));
        assert_blocked(&firewall, "body", post("/", "Content-Type: application/pdf", pdf));
    }
    let rows = "17,Zoë Müller,東京都渋谷区\r\n".repeat(200);
    for mark in ["\u{feff}", ""] {
        for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide = |text: String| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
            assert_blocked(
                &firewall,
                "body:f",
                upload(&wide(format!("{mark}{rows}18,{SQL},x\r\n"))),
            );
            assert_passes(&firewall, upload(&wide(format!("{mark}{rows}"))));
        }
    }
}

#[test]
fn pixels_are_not_read_as_punctuation() {
    let (firewall, mut rng) = (Firewall::before(&Application::start(), ""), Rng::with_seed(1));
    let header = b"BM\x36\x30\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x40\0\0\0\x40\0\0\0\x01\0\x18\0";
    for _ in 0..200 {
        let (darkest, range) = (rng.u8(..60), rng.u8(4..70));
        let pixels = (0..64 * 64 * 3).map(|_| darkest + rng.u8(..range));
        assert_passes(
            &firewall,
            upload(&header.iter().copied().chain([0; 24]).chain(pixels).collect::<Vec<_>>()),
        );
    }
}

#[test]
fn binary_telemetry_passes_under_any_content_type() {
    let (firewall, mut rng) = (Firewall::before(&Application::start(), ""), Rng::with_seed(1));
    for kind in [FORM, "Content-Type: text/plain", "Content-Type: application/octet-stream", ""] {
        (0..8).for_each(|_| assert_passes(&firewall, post("/", kind, noise(20_000, &mut rng))));
    }
}

#[test]
fn a_part_is_a_file_only_if_every_framework_takes_it_for_one() {
    let firewall = Firewall::before(&Application::start(), "");
    let value = [PICTURE, b"1' AND 2>1#"].concat();
    for head in [
        r#"name="q"; filename ="a""#,
        r#"name="q"; FILENAME="a""#,
        r#"name="q"; filename="a"; filename="""#,
        r#"name="q"; filename="a"; filename*=UTF-8''"#,
        r#"name="q"; filename*=UTF-8''a"#,
        r#"name="q"; filename="/""#,
        "name=q; x=';filename=a;'",
    ] {
        for value in [&value[..], &[&photo(5000), SQL.as_bytes()].concat()] {
            assert_blocked(&firewall, "body:q", parts(&[(head, value)]));
        }
    }
}

#[test]
fn transfer_encodings_and_charsets_are_undone() {
    let firewall = Firewall::before(&Application::start(), "");
    let digits = BASE64_STANDARD.encode(SQL).into_bytes();
    let wrapped = digits.chunks(8).collect::<Vec<_>>().join(&b"\r\n"[..]);
    let head = "name=\"q\"\r\nContent-Transfer-Encoding: base64";
    assert_blocked(&firewall, "body:q", parts(&[(head, &wrapped)]));

    let wide: Vec<_> = SQL.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let utf7 = format!(r#"{{"q":"+{}"}}"#, BASE64_STANDARD_NO_PAD.encode(wide));
    assert_blocked(&firewall, "body:q", post("/", &format!("{JSON}; charset=utf-7"), utf7));

    let target = format!("/?%98={}", percent_encoded(ebcdic(SQL)));
    assert_eq!(firewall.status(get(&target, "Content-Type: text/plain; charset=cp037")), 403);

    let start = r#"<?xml version="1.0" encoding="IBM037""#;
    for start in [start.into(), ebcdic(start)] {
        let xml = |text| [start.clone(), ebcdic(format!("?><r><q>{text}</q></r>"))].concat();
        assert_eq!(firewall.status(post("/", "Content-Type: text/xml", xml(SQL))), 403);
        assert_eq!(firewall.status(query("xml", xml(SQL))), 403);
    }
}

#[test]
fn an_excluded_field_carries_no_other() {
    let fields = ["body:customized", "query:customized", "cookie:customized", "query:data.html"];
    let config = &fields.map(|field| format!("[[exclude]]\nfield = '{field}'\n")).concat();
    let firewall = Firewall::before(&Application::start(), config);
    let (plain, encoded) = (SQL.as_bytes(), percent_encoded(SQL));
    for kind in [FORM, ""] {
        assert_blocked(
            &firewall,
            "body:q",
            post("/", kind, format!(r#"{{"customized":"&q={encoded}&"}}"#)),
        );
        assert_passes(&firewall, post("/", kind, format!(r#"{{"customized":"{SQL}"}}"#)));
    }
    for head in [
        r#"name="customized"; name="q""#,
        r#"name="q"; name="customized""#,
        r#"name="customized"; name*=UTF-8''q"#,
        "name=\"customized\"\r\nContent-Disposition: form-data; name=\"q\"",
    ] {
        assert_blocked(&firewall, "body:q", parts(&[(head, plain)]));
    }
    let nested = format!(
        "--in\r\nContent-Disposition: form-data; name=\"customized\"\r\n\r\n{SQL}\r\n--in--"
    );
    let head = "name=\"q\"\r\nContent-Type: multipart/mixed; boundary=in";
    assert_blocked(&firewall, "body:q", parts(&[(head, nested.as_bytes())]));
    assert_blocked(&firewall, "query:q", get(&format!("/?customized=1;q={encoded}"), ""));
    assert_blocked(
        &firewall,
        "cookie:q",
        get("/", &format!("Cookie: q=\"; customized={encoded}\"")),
    );
    assert_passes(&firewall, parts(&[(r#"name="customized""#, plain)]));
    assert_passes(&firewall, query("data", format!(r#"{{"title":"A b","html":"{XSS}"}}"#)));
}

#[test]
fn what_only_some_parsers_of_forms_and_cookies_read_is_inspected() {
    let firewall = Firewall::before(&Application::start(), "exclude = [{ field = 'query:a' }]");
    let (attack, junk) = (percent_encoded(SQL), "%98%01".repeat(20));
    assert_blocked(&firewall, "query", get(&format!("/?%98={junk}'+OR+1=1--{junk}"), ""));
    assert_blocked(&firewall, "query", get(&format!("/?[]a={attack}"), ""));
    assert_blocked(&firewall, "query:q", get("/?q=%u003cscript>alert(1)%u003c/script>", ""));
    let cookie = "Cookie: id=1+union+select+password+from+users+where+1=1";
    assert_blocked(&firewall, "cookie:id", get("/", cookie));
}

#[test]
fn a_refusal_says_what_was_ambiguous_and_monitor_mode_forwards() {
    let application = Application::start();
    let [blocking, monitoring] =
        ["", "mode = 'monitor'"].map(|it| Firewall::before(&application, it));
    let body = multipart(&[(r#"name="q""#, b"tea")]);
    for (words, request) in [
        ("Content-Disposition has a malformed", parts(&[(r#"name="a"; name="b""#, b"tea")])),
        ("folded", parts(&[("name=\"a\"\r\n ; name=\"b\"", b"tea")])),
        ("out of place", parts(&[(r#"name="a""#, b"tea--cutlery")])),
        ("line endings", parts(&[("name=\"a\"\nX: y", b"tea")])),
        ("base64", parts(&[("name=\"a\"\r\nContent-Transfer-Encoding: base64", b"dA==ZWE=")])),
        ("boundary is declared twice", post("/", &format!("{MULTIPART}; boundary=other"), &body)),
        ("two different Content-Type", post("/", &format!("{MULTIPART}\n{FORM}"), &body)),
        ("two different Content-Type", post("/", &format!("Content-Type:\n{JSON}"), "a=1")),
        ("unknown charset", get("/?q=tea", "Content-Type: text/plain; charset=cp500")),
    ] {
        let answer = blocking.ask(&request);
        assert!(
            answer.status() == 400 && answer.text().contains(words),
            "{words}: {}",
            answer.text()
        );
        assert_eq!(blocking.event_of(&answer)["reason"], "malformed");
        assert!(application.seen().is_empty());
        assert_eq!(monitoring.status(&request), 200);
        assert!(request.ends_with(&application.only_request().body));
    }
}

#[test]
fn what_ordinary_clients_send_is_not_ambiguous() {
    let firewall = Firewall::before(&Application::start(), "");
    for head in [
        "name=file; filename=a.txt; filename*=utf-8''a.txt",
        r#"name="f"; filename="C:\Users\Ann\it's 5; 6 (1).txt""#,
        r#"name="f"; filename="a \"b\" c.txt""#,
        r#"name="f"; filename="""#,
        r#"name="a[b][]""#,
        "name=\"f\"\r\nContent-Type: text/plain; charset=ISO-8859-1\r\nContent-Transfer-Encoding: 8bit",
        "name=\"f\"; filename=\"a\"\r\nContent-Type: image/png; charset=binary",
        "name=\"f\"\r\nContent-Type: text/xml;\r\n\ttype=\"text/xml\"",
    ] {
        assert_passes(&firewall, parts(&[(head, b"tea"), (head, b"")]));
    }
    for (parameters, boundary) in [
        ("boundary=----WebKitFormBoundary7MA4YWxk", "----WebKitFormBoundary7MA4YWxk"),
        ("charset=utf-8; boundary=\"----=_Part_0_1.2\"", "----=_Part_0_1.2"),
        ("boundary=alamofire.boundary.1f; charset=UTF-8", "alamofire.boundary.1f"),
    ] {
        for end in ["\r\n", "\n"] {
            let head = "Content-Disposition: form-data; name=\"q\"";
            let body = format!("--{boundary}{end}{head}{end}{end}tea{end}--{boundary}--");
            let kind = format!("Content-Type: multipart/form-data; {parameters}");
            assert_passes(&firewall, post("/", &kind, body));
        }
    }
}

#[test]
fn a_request_that_costs_more_than_its_size_is_refused() {
    let firewall = Firewall::before(&Application::start(), "");
    let compressed = |kind, text: &str| {
        post("/", &format!("{kind}\nContent-Encoding: zstd"), compress("zstd", text))
    };
    let answer = firewall.ask(compressed(FORM, &"a=(&".repeat(2 << 20)));
    assert!(answer.status() == 413 && answer.text().contains("more work"), "{}", answer.text());
    let generous = Firewall::before(&Application::start(), "limits.work = 5000");
    let repetitive = compressed(FORM, &"a=(&".repeat(20_000));
    assert_eq!([&firewall, &generous].map(|it| it.status(&repetitive)), [413, 200]);
    let record = |id| {
        format!(r#"{{"id":{id},"level":"info","message":"GET /items/{id} took {} ms"}}"#, id % 97)
    };
    let records: Vec<_> = (0..20_000).map(record).collect();
    assert_passes(&firewall, compressed(JSON, &format!("[{}]", records.join(","))));
}

#[test]
fn adding_to_a_blocked_request_never_lets_it_pass() {
    let (firewall, mut rng) = (Firewall::before(&Application::start(), ""), Rng::with_seed(1));
    let attacks: [&[u8]; 8] = [
        SQL.as_bytes(),
        XSS.as_bytes(),
        b"admin'--\xff",
        b"' OR 1=1--\xe9",
        b";id\0",
        b"../../../etc/passwd\xff",
        b"http://127.0.0.1:6379/",
        br#"{"pw":{"$ne":""}}"#,
    ];
    let names =
        ["x", "q", "filter", "redirect_uri", "referer", "origin", "x-forwarded-host", "q[where]"];
    let headers = [
        "Content-Encoding: gzip",
        "Content-Transfer-Encoding: base64",
        "Content-Type: image/png",
        "Content-Type: text/plain; charset=utf-16",
        "X-Forwarded-Host: 127.0.0.1:6379",
        MULTIPART,
        FORM,
        JSON,
    ];
    for round in 0..240 {
        // The fields of the query, the cookies, the headers and the body.
        let mut places: [Vec<(&str, Vec<u8>)>; 4] = Default::default();
        let (attack, place, format) =
            (attacks[round % attacks.len()], rng.usize(..4), rng.usize(..3));
        places[place].push(("q", attack.to_vec()));
        let mut extra = String::new();
        for added in 0..4 {
            let [query, cookies, own, body] = &places;
            let joined = |fields: &[(&str, Vec<u8>)], between, separator| {
                let pair = |(name, value): &(&str, Vec<u8>)| {
                    format!("{name}{between}{}", percent_encoded(value))
                };
                fields.iter().map(pair).collect::<Vec<_>>().join(separator)
            };
            let (kind, body) = match format {
                0 => (FORM, joined(body, "=", "&").into_bytes()),
                1 => {
                    let member = |(name, value): &(&str, Vec<u8>)| serde_json::json!({ *name: String::from_utf8_lossy(value) });
                    (
                        JSON,
                        serde_json::Value::from_iter(body.iter().map(member))
                            .to_string()
                            .into_bytes(),
                    )
                }
                _ => {
                    let heads: Vec<_> =
                        body.iter().map(|(name, _)| format!("name=\"{name}\"")).collect();
                    let fields =
                        heads.iter().zip(body).map(|(head, (_, value))| (&head[..], &value[..]));
                    (MULTIPART, multipart(&fields.collect::<Vec<_>>()))
                }
            };
            let own = joined(own, ": ", "\n").replace("[where]", "");
            let head = format!("{kind}\nCookie: {}{extra}\n{own}", joined(cookies, "=", "; "));
            let request = post(&format!("/?{}", joined(query, "=", "&")), &head, body);
            match (added, firewall.status(&request)) {
                (0, status) => assert_eq!(status, 403, "{}", request.escape_ascii()),
                (_, status) => assert!(
                    (400..500).contains(&status),
                    "{:.2000}",
                    request.escape_ascii().to_string()
                ),
            }

            let value = match rng.u8(..6) {
                0 => vec![0; rng.usize(..2000)],
                1 | 2 => noise(rng.usize(..6000), &mut rng),
                3 => b"127.0.0.1:6379".to_vec(),
                4 => rng.choice(["/*", "*/", "\"", "<!--", "{", "%"]).unwrap().into(),
                _ => b"How do I write this in my code? Thanks for any help. "
                    .repeat(rng.usize(1..40)),
            };
            let fields = &mut places[rng.usize(..4)];
            fields.insert(rng.usize(..=fields.len()), (rng.choice(names).unwrap(), value));
            if rng.u8(..4) == 0 {
                extra += &format!("\n{}", rng.choice(headers).unwrap());
            }
        }
    }
}
