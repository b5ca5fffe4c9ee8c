//! What the extractor makes of each part of a request, and that nothing hides from it.

use std::io::Write;

use bartizan_request::{
    CacheScope, ExtractError, Extractor, Field, FieldSink, Limits, SiteHosts, VerdictCache,
};
use base64::prelude::*;
use proptest::prelude::*;

const ATTACK: &str = "<script>alert(1)</script>";
const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");
const JSON: (&str, &str) = ("Content-Type", "application/json");
const MULTIPART: (&str, &str) =
    ("Content-Type", "multipart/form-data; charset=UTF-8; boundary=\"a b\"");

type Fields = Vec<(String, String)>;

fn extract(
    target: &str,
    headers: &[(&str, &str)],
    body: &[u8],
    piece: usize,
) -> Result<Fields, ExtractError> {
    let mut fields = Vec::new();
    let mut sink = |field: &Field<'_>| {
        fields.push((field.label(), String::from_utf8_lossy(field.text).into_owned()))
    };
    let mut extractor = Extractor::new(Limits { decompressed_bytes: 4 << 20, ..Limits::default() });
    extractor.head(
        target.as_bytes(),
        headers.iter().map(|&(name, value)| (name, value.as_bytes())),
        &mut sink,
    )?;
    body.chunks(piece).try_for_each(|piece| extractor.body(piece, &mut sink))?;
    extractor.finish(&mut sink)?;
    Ok(fields)
}

fn of_target(target: &str) -> Fields {
    extract(target, &[], b"", 1).unwrap()
}

fn of_body(headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Fields {
    extract("/", headers, body.as_ref(), 1000).unwrap()
}

#[track_caller]
fn assert_holds(fields: &Fields, label: &str, text: &str) {
    let short: Vec<_> =
        fields.iter().take(20).map(|(label, text)| format!("{label} = {text:.80}")).collect();
    assert!(
        fields.iter().any(|field| field.0 == label && field.1.contains(text)),
        "no {label} = {text} in {short:#?}"
    );
}

fn part(disposition: &str, content: &[u8]) -> Vec<u8> {
    [
        format!("--a b\r\nContent-Disposition: form-data; {disposition}\r\n\r\n").as_bytes(),
        content,
        b"\r\n",
    ]
    .concat()
}

fn noise(length: usize) -> Vec<u8> {
    let step = |state: &u64| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    };
    std::iter::successors(Some(1), step).map(|state| (state >> 56) as u8).take(length).collect()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_head_becomes_named_fields() {
    let headers = [("User-Agent", "curl"), ("Cookie", "a=1; b=x%20y")];
    let fields = extract("http://shop.example/a%20b?q=1+2&q=100%&flag", &headers, b"", 1).unwrap();
    let expected = [
        ("path", "/a b"),
        ("query:q", "q"),
        ("query:q", "1 2"),
        ("query:q", "q"),
        ("query:q", "100%"),
        ("query:flag", "flag"),
        ("header:user-agent", "curl"),
        ("cookie:a", "a"),
        ("cookie:a", "1"),
        ("cookie:b", "b"),
        ("cookie:b", "x y"),
    ];
    assert_eq!(fields, expected.map(|(label, text)| (label.to_owned(), text.to_owned())));
}

#[test]
fn text_that_splitting_cuts_apart_is_also_read_whole() {
    assert_holds(&of_target("/?1'%20or%201=1--"), "query", "1' or 1=1--");
    assert_holds(&of_target("/?a=1&&id"), "query", "1&&id");
    assert_holds(&extract("/", &[("Cookie", "a=1;cat x")], b"", 1).unwrap(), "cookie", "1;cat x");
}

#[test]
fn every_encoding_comes_off() {
    let base64 = BASE64_STANDARD.encode("<script>");
    let spellings = [
        "%25253Cscript%25253E",
        "%u003cscript%u003e",
        "%26lt;script%26%2362",
        "%26%23x0003c;script%26GT;",
        r"\u003cscript\x3e",
        r"\u{3c}script\076",
        "%c0%bcscript%e0%80%be",
        "%ef%bc%9cscript%ef%bc%9e",
        "%2BADw-script%2BAD4-",
        "<scr%00ipt>",
        &base64,
        &format!("data:text/html;base64,{base64}"),
        &BASE64_URL_SAFE_NO_PAD.encode(format!(r#"%3Cb%3E {base64}"#)),
    ];
    for spelling in spellings {
        assert_holds(&of_target(&format!("/?q={spelling}")), "query:q", "<script>");
    }
    assert_holds(&of_target(&format!("/api/v1/{base64}/x")), "path", "<script>");
    assert_holds(&of_target("/?q=1/*a*/union/*!50000select*/2"), "query:q", "1 union select 2");
}

#[test]
fn a_serialised_object_in_base64_is_read() {
    let (java, dotnet) = (b"\xac\xed\0\x05sr", b"\0\x01\0\0\0\xff\xff\xff\xff\x01\0\0\0\0\0\0\0");
    for header in [&java[..], dotnet] {
        let object = [header, b"\x0bsome.Gadget"].concat();
        for digits in [BASE64_STANDARD.encode(&object), BASE64_URL_SAFE_NO_PAD.encode(&object)] {
            for before in ["", "a:", "some words:"] {
                let value = format!("{before}{digits}").replace('+', "%2B").replace(' ', "+");
                assert_holds(&of_target(&format!("/?q={value}")), "query:q", "some.Gadget");
            }
        }
    }
}

#[test]
fn a_serialised_object_is_read_as_a_body_gzipped_or_not_and_in_a_view_state() {
    let object = b"\0\x01\0\0\0\xff\xff\xff\xff\x01\0\0\0\0\0\0\0\x0c\x02\0\0\0\x1asome.rather.long.GadgetName";
    for body in [object.to_vec(), gzip(object)] {
        assert_holds(
            &of_body(&[("content-type", "application/octet-stream")], body),
            "body",
            "GadgetName",
        );
    }
    for length in [&b"\x7f"[..], b"\xff\x7f", b"\xbf\xff\x01"] {
        let state = BASE64_STANDARD.encode([b"\xff\x01\x32", length, object].concat());
        let target = format!("/?q={}", state.replace('+', "%2B"));
        assert_holds(&of_target(&target), "query:q", "GadgetName");
    }
}

#[test]
fn the_keys_that_pollute_a_prototype_are_shown_together_at_any_depth() {
    let is_shown = |json: &str| {
        let fields = of_body(&[("content-type", "application/json")], json);
        fields.iter().any(|(_, text)| text == "constructor[prototype]")
    };
    let long = "k".repeat(300);
    assert!(is_shown(&format!(r#"{{"{long}":{{"constructor":{{"a":{{}},"prototype":{{}}}}}}}}"#)));
    assert!(!is_shown(r#"[{"constructor":1,"prototype":{}},{"constructor":[{"prototype":1}]}]"#));
}

#[test]
fn a_gzipped_object_is_read_and_other_gzip_in_base64_is_not() {
    let fields_of = |plain: &[u8]| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        gzip.write_all(plain).unwrap();
        of_target(&format!("/?q={}", BASE64_URL_SAFE_NO_PAD.encode(gzip.finish().unwrap())))
    };
    assert_holds(&fields_of(b"\xac\xed\0\x05sr\0\x09some.Gadget"), "query:q", "some.Gadget");
    assert!(fields_of(b"plain telemetry").iter().all(|(_, text)| !text.contains("telemetry")));
}

#[test]
fn a_zip_entry_that_leaves_its_folder_is_read() {
    let fields_of = |name: &[u8]| {
        let header = [&b"PK\x03\x04\x14"[..], &[0; 21], &[name.len() as u8, 0, 0, 0]].concat();
        of_body(&[("Content-Type", "application/zip")], [&header, name, &noise(2000)].concat())
    };
    assert_holds(&fields_of(b"a/../../b.txt"), "body", "a/../../b.txt");
    assert!(fields_of(b"a/b..c.txt").iter().all(|(_, text)| !text.contains("c.txt")));
}

#[test]
fn a_value_that_decoding_would_spoil_is_also_read_as_sent() {
    assert_holds(&of_target("/?q=1%25benchmark(9,1)"), "query:q", "1%benchmark(9,1)");
}

#[test]
fn json_keeps_paths_duplicates_and_nested_documents() {
    let inner = BASE64_STANDARD.encode(r#"{"deep":"x\u0027y"}"#);
    let body = format!(r#"{{"a":[7,{{"b":"one","b":"t\u0077o"}}],"c":"{inner}"}} {{"$ne":null}}"#);
    for claim in [
        JSON,
        FORM,
        ("Content-Type", "text/plain"),
        ("Content-Type", "image/png"),
        MULTIPART,
        ("A", "b"),
    ] {
        let fields = of_body(&[claim], &body);
        for (label, text) in
            [("a[0]", "7"), ("a[1].b", "one"), ("a[1].b", "two"), ("c.deep", "x'y"), ("$ne", "$ne")]
        {
            assert_holds(&fields, &format!("body:{label}"), text);
        }
    }
}

#[test]
fn what_fails_to_parse_is_read_as_text() {
    for body in
        [format!(r#"{{"a":1, {ATTACK}"#), format!(r#"{{"a":"{ATTACK}"#), format!("[1] {ATTACK}")]
    {
        assert_holds(&of_body(&[JSON], body), "body", ATTACK);
    }
    assert_holds(&of_body(&[("Content-Encoding", "gzip")], ATTACK), "body", ATTACK);
    assert_holds(&of_body(&[MULTIPART], format!("--a b\r\n{ATTACK}")), "body", ATTACK);
    assert_holds(&of_body(&[MULTIPART], format!("--a b--\r\n{ATTACK}")), "body", ATTACK);
}

#[test]
fn xml_gives_text_attributes_and_the_markup() {
    let fields = of_body(
        &[],
        "<!DOCTYPE a [<!ENTITY x SYSTEM 'f'>]><a id='1&#39;'><b><![CDATA[<]]>i&gt;</b></a>",
    );
    assert_holds(&fields, "body:a.@id", "1'");
    assert_holds(&fields, "body:b", "<i>");
    assert_holds(&fields, "body", "<!ENTITY x SYSTEM");
}

#[test]
fn of_a_binary_file_the_name_and_the_scripts_are_read() {
    let file =
        [b"GIF89a<?php system($_GET[0]); ?>", &noise(100_000)[..], ATTACK.as_bytes()].concat();
    let parts = [part(r#"name="f"; filename="..\x.php""#, &file), part(r#"name="after""#, b"seen")];
    let fields = of_body(&[MULTIPART], [&parts.concat()[..], b"--a b--\r\n"].concat());
    assert_holds(&fields, "body:f", r"..\x.php");
    assert_holds(&fields, "body:f", "<?php system");
    assert_holds(&fields, "body:after", "seen");
    assert_holds(&fields, "body:f", ATTACK);
    assert!(fields.len() < 12, "{fields:?}");
}

#[test]
fn binary_padding_does_not_hide_a_field() {
    let padded = [&noise(100_000)[..], ATTACK.as_bytes()].concat();
    assert_holds(&of_body(&[MULTIPART], part(r#"name="q""#, &padded)), "body:q", ATTACK);
    assert_holds(&of_body(&[FORM], [&noise(100_000)[..], b"&q=1;id"].concat()), "body:q", "1;id");
    let smuggled = [
        &noise(100_000)[..],
        b"\r\n--other\r\nContent-Disposition: form-data\r\n\r\n",
        ATTACK.as_bytes(),
    ];
    assert_holds(
        &of_body(&[MULTIPART], part(r#"name="f"; filename="f""#, &smuggled.concat())),
        "body:f",
        ATTACK,
    );
}

#[test]
fn a_stretched_attack_comes_together_again() {
    let squeezed = |fields: Fields| -> Fields {
        let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        fields.into_iter().map(|(label, text)| (label, squeeze(&text))).collect()
    };
    for gap in ["+".repeat(400_000), format!("/*{}*/", "a-".repeat(200_000))] {
        assert_holds(
            &squeezed(of_body(&[FORM], format!("q=1+union{gap}select+2"))),
            "body:q",
            "1 union select 2",
        );
    }
    let long = BASE64_STANDARD.encode(format!("{}{ATTACK}", "filler ".repeat(50_001)));
    assert_holds(&of_body(&[JSON], format!(r#"{{"q":"x {long}"}}"#)), "body:q", ATTACK);
}

#[test]
fn compressed_bodies_are_read_in_pieces_of_any_size() {
    let plain = format!(r#"{{"pad":"{}","q":"{ATTACK}"}}"#, "pad ".repeat(20_000)).into_bytes();
    let level = flate2::Compression::fast();
    let read = |mut reader: Box<dyn std::io::Read + '_>| {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).unwrap();
        bytes
    };
    let bodies = [
        ("gzip", [gzip(&plain[..9]), gzip(&plain[9..])].concat()),
        ("gzip, GZIP", gzip(&gzip(&plain))),
        ("deflate", read(Box::new(flate2::read::ZlibEncoder::new(&plain[..], level)))),
        ("deflate", read(Box::new(flate2::read::DeflateEncoder::new(&plain[..], level)))),
        ("br", read(Box::new(brotli::CompressorReader::new(&plain[..], 4096, 3, 20)))),
        ("zstd", zstd::encode_all(&plain[..], 1).unwrap()),
    ];
    for (encoding, body) in bodies {
        for piece in [1, 7, usize::MAX] {
            assert_holds(
                &extract("/", &[("Content-Encoding", encoding)], &body, piece).unwrap(),
                "body:q",
                ATTACK,
            );
        }
    }
}

#[test]
fn charsets_are_read_declared_or_not() {
    let wide: Vec<u8> = r#"{"q":"a'b"}"#.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_holds(
        &of_body(&[("Content-Type", "application/json; charset=utf-16")], &wide),
        "body:q",
        "a'b",
    );
    assert_holds(&of_body(&[JSON], &wide), "body:q", "a'b");
    let ebcdic = ("Content-Type", "application/x-www-form-urlencoded; charset=ibm037");
    assert_holds(&of_body(&[ebcdic], "q=%F1%7D%40%96%99"), "body:q", "1' or");
    let quoted = "--a b\r\nContent-Disposition: form-data; name=q\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n=3Cscr=\r\nipt=3E";
    assert_holds(&of_body(&[MULTIPART], quoted), "body:q", "<script>");
}

#[test]
fn limits_are_refusals() {
    let refusal = |headers: &[(&str, &str)], body: &[u8]| {
        extract("/", headers, body, usize::MAX).unwrap_err()
    };
    let bomb = gzip(&vec![b'a'; 5 << 20]);
    assert_eq!(
        refusal(&[("Content-Encoding", "gzip")], &bomb),
        ExtractError::DecompressedBytes(4 << 20)
    );
    assert_eq!(refusal(&[JSON], "[".repeat(600).as_bytes()), ExtractError::Nesting(512));
    assert_eq!(
        refusal(&[FORM], format!("q=%{}3c", "25".repeat(40)).as_bytes()),
        ExtractError::Encodings(24)
    );
    assert_eq!(
        refusal(&[("Content-Encoding", &"br,".repeat(5000))], b"x"),
        ExtractError::Encodings(6)
    );
}

fn syntax_soup() -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        "\\u00",
        ":",
        ",",
        "%",
        "%2",
        "&",
        "&#",
        "=",
        "a",
        "1",
        "\r\n",
        "--a b",
        "/*",
        "*/",
        "<",
        ">",
        "<?xml",
        "+A",
        "\0",
        "\u{ff1c}",
        "PHNjcmlwdD4",
        "Content-Disposition: form-data; name=\"",
    ];
    let piece = prop_oneof![
        20 => prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        2 => prop::collection::vec(any::<u8>(), 1..6),
        1 => (0..20_000_usize).prop_map(|length| vec![b' '; length]),
    ];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_cut_of_the_body_changes_nothing(body in syntax_soup(), piece in 1..5000_usize, claim in 0..3_usize) {
        let headers = [[FORM, JSON, MULTIPART][claim]];
        prop_assert_eq!(extract("/", &headers, &body, piece), extract("/", &headers, &body, usize::MAX));
    }

    #[test]
    fn an_attack_is_whole_wherever_a_block_ends(before in 0..60_usize, parts in 0..10_usize, kind in 0..3_usize) {
        let filler = "x".repeat((parts + 1) * (16 << 10) - 70 + before);
        let fields = match kind {
            0 => of_body(&[FORM], format!("q={filler}%3Cscript%u003Ealert(1)%3C%2Fscript%3E")),
            1 => of_body(&[JSON], format!(r#"{{"q":"{filler}\u003cscript\u003ealert(1)<\/script>","n":12345}}"#)),
            _ => of_body(&[MULTIPART], [part("name=a", &filler.as_bytes()[50..]), part("name=q", ATTACK.as_bytes())].concat()),
        };
        assert_holds(&fields, "body:q", ATTACK);
    }
}

/// Finds something in any field that holds `!`.
#[derive(Default)]
struct Forgetful {
    cache: VerdictCache,
    settings: u64,
    seen: Vec<String>,
}

impl FieldSink for Forgetful {
    fn field(&mut self, field: &Field<'_>) {
        self.seen.push(String::from_utf8_lossy(field.text).into_owned());
    }

    fn cache_scope(&self) -> Option<CacheScope<'_>> {
        let findings = self.seen.iter().filter(|text| text.contains('!')).count();
        Some(CacheScope { cache: &self.cache, settings: self.settings, findings })
    }
}

#[test]
fn only_what_passed_in_the_same_setting_is_skipped() {
    let mut sink = Forgetful::default();
    let mut seen = |settings: u64, headers: &[(&str, &str)]| {
        sink.settings = settings;
        let headers = headers.iter().map(|&(name, value)| (name, value.as_bytes()));
        Extractor::new(Limits::default()).head(b"", headers, &mut sink).unwrap();
        std::mem::take(&mut sink.seen).join(" ")
    };
    let request = [("A", "one"), ("Cookie", "b=two; c=%21")];
    assert_eq!(seen(0, &request), "one b two c !");
    assert_eq!(seen(0, &request), "c !");
    assert_eq!(seen(1, &request), "one b two c !");
    assert_eq!(seen(0, &[("B", "one")]), "one");
    let mut elsewhere = Extractor::new(Limits::default()).for_site(SiteHosts::new(["h"]));
    elsewhere.head(b"", [("A", &b"one"[..])].into_iter(), &mut sink).unwrap();
    assert_eq!(sink.seen, ["one"]);
}

#[test]
fn a_field_tells_how_it_was_decoded() {
    let target =
        format!("/?q={}", BASE64_URL_SAFE.encode(r#"{"a": "%26lt;script>alert(1)</script>"}"#));
    let mut steps = Vec::new();
    let mut sink = |field: &Field<'_>| {
        if field.text == ATTACK.as_bytes() {
            steps = field.steps.iter().map(|step| step.as_str()).collect();
        }
    };
    Extractor::new(Limits::default()).head(target.as_bytes(), [].into_iter(), &mut sink).unwrap();
    assert_eq!(steps, ["base64", "JSON", "URL encoding", "entities and escapes"]);
}

#[test]
fn comments_between_words_are_read_as_spaces() {
    for gap in ["/*x*/", "--xyz%0A", "%23x/*y%0D%0A", "/*--%0A*/"] {
        let fields = of_target(&format!("/?q=1{gap}ORDER{gap}/*!50000BY*/1--+x"));
        assert_holds(&fields, "query:q", "1 ORDER  BY 1-- x");
    }
}

#[test]
fn a_hash_within_a_string_does_not_hide_the_rest_of_its_line() {
    let fields = of_target("/?q=%23'/*x*/UNION/*y*/SELECT%0A1");
    assert_holds(&fields, "query:q", "#' UNION SELECT\n1");
}

#[test]
fn a_window_too_large_for_http_is_refused_and_not_passed_unread() {
    let zstd = |window_bits| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_bits).unwrap();
        encoder.write_all(ATTACK.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let read = |encoding, body: &[u8]| extract("/", &[("Content-Encoding", encoding)], body, 3);
    assert_holds(&read("zstd", &zstd(23)).unwrap(), "body", ATTACK);
    assert_eq!(read("zstd", &[zstd(20), zstd(24)].concat()), Err(ExtractError::Window));

    let large = brotli::enc::BrotliEncoderParams { large_window: true, ..Default::default() };
    let mut body = Vec::new();
    brotli::BrotliCompress(&mut ATTACK.as_bytes(), &mut body, &large).unwrap();
    assert_eq!(read("br", &body), Err(ExtractError::Window));
}

#[test]
fn characters_of_no_width_do_not_cut_a_word() {
    for mark in ["%C2%AD", "%E2%80%8B", "%E2%80%AE", "%E2%81%A6", "%EF%BB%BF"] {
        assert_holds(&of_target(&format!("/?q=%3C{mark}scr{mark}ipt%3E")), "query:q", "<script>");
    }
}

#[test]
fn what_a_compressed_body_held_before_it_broke_is_read() {
    fn broken<W: Write>(mut encoder: W, written: impl Fn(&W) -> &Vec<u8>) -> Vec<u8> {
        encoder.write_all(ATTACK.as_bytes()).unwrap();
        encoder.flush().unwrap();
        [written(&encoder), &[0xff; 16][..]].concat()
    }
    let level = flate2::Compression::fast();
    for (encoding, body) in [
        ("gzip", broken(flate2::write::GzEncoder::new(Vec::new(), level), |to| to.get_ref())),
        ("deflate", broken(flate2::write::ZlibEncoder::new(Vec::new(), level), |to| to.get_ref())),
        ("br", broken(brotli::CompressorWriter::new(Vec::new(), 4096, 3, 20), |to| to.get_ref())),
        ("zstd", broken(zstd::Encoder::new(Vec::new(), 1).unwrap(), |to| to.get_ref())),
    ] {
        assert_holds(&of_body(&[("Content-Encoding", encoding)], body), "body", ATTACK);
    }
}

fn brotli(plain: &[u8]) -> Vec<u8> {
    let mut encoder = brotli::CompressorWriter::new(Vec::new(), 4096, 3, 24);
    encoder.write_all(plain).unwrap();
    encoder.into_inner()
}

/// Counts fields, and decides at the first that holds `!`.
#[derive(Default)]
struct Counter {
    fields: usize,
    is_decided: bool,
}

impl FieldSink for Counter {
    fn field(&mut self, field: &Field<'_>) {
        self.fields += 1;
        self.is_decided |= field.text.contains(&b'!');
    }

    fn is_decided(&self) -> bool {
        self.is_decided
    }
}

fn started(encoding: &str, sink: &mut dyn FieldSink) -> Extractor {
    let mut extractor = Extractor::new(Limits::default());
    let headers = [(FORM.0, FORM.1.as_bytes()), ("Content-Encoding", encoding.as_bytes())];
    extractor.head(b"/", headers.into_iter(), sink).unwrap();
    extractor
}

#[test]
fn work_is_bounded_by_the_bytes_sent() {
    for length in [1 << 18, 1 << 22] {
        let (body, mut sink) = (brotli("a&".repeat(length).as_bytes()), Counter::default());
        let mut extractor = started("br", &mut sink);
        let outcome = extractor.body(&body, &mut sink).and_then(|()| extractor.finish(&mut sink));
        assert_eq!(outcome, Err(ExtractError::Work));
        assert!(sink.fields < 40_000 + 40 * body.len(), "{}", sink.fields);
    }
}

#[test]
fn work_stops_soon_after_the_sink_has_decided() {
    let body = gzip(&[&b"q=!&"[..], &b"a=1&".repeat(1 << 20), &noise(1 << 20)].concat());
    let mut sink = Counter::default();
    _ = started("gzip", &mut sink).body(&body, &mut sink);
    assert!(sink.is_decided && sink.fields < 30_000, "{}", sink.fields);
}

#[test]
fn a_stalled_upload_holds_memory_in_proportion_to_what_it_sent() {
    let mut sink = |_: &Field<'_>| {};
    let small = brotli(&vec![b'a'; 15 << 20]);
    let mut extractor = started("br", &mut sink);
    let padded = [&small[..small.len() - 1], &[0; 40_000]].concat();
    extractor.body(&padded, &mut sink).unwrap();
    assert!(extractor.held_bytes() < 3 * padded.len(), "{}", extractor.held_bytes());

    let large = brotli(BASE64_STANDARD.encode(noise(2 << 20)).as_bytes());
    let mut extractor = started("br", &mut sink);
    extractor.body(&large[..large.len() - 1], &mut sink).unwrap();
    assert!((2 << 20..18 << 20).contains(&extractor.held_bytes()), "{}", extractor.held_bytes());
}

#[test]
fn deep_json_has_short_names() {
    let open = format!(r#"{{"{}":"#, "k".repeat(250)).repeat(200);
    let fields = of_body(&[JSON], format!(r#"{open}"{ATTACK}"{}"#, "}".repeat(200)));
    assert!(fields.iter().all(|(label, _)| label.len() < 300));
    assert_eq!(fields.last().unwrap().1, ATTACK);
}

#[test]
fn an_xml_value_is_whole_and_keeps_its_name() {
    let xml = "<!DOCTYPE r [<!ENTITY a 'uni'><!ENTITY b '&a;on'>]><r><q>1 &b; <other/>sel<?x?>ect</q></r>";
    assert_holds(&of_body(&[], xml), "body:q", "1 union select");
}
