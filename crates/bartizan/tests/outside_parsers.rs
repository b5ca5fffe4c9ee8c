//! Bartizan's reading of requests, held against real frameworks and real files.

#[path = "parsers/frameworks.rs"]
mod frameworks;
#[path = "parsers/mutations.rs"]
mod mutations;
#[allow(dead_code, reason = "the deployment tests use the rest")]
#[path = "deploy/program.rs"]
mod program;
mod rig;

use std::process::Command;

use bartizan_request::{ExtractError, Extractor, Field, Limits, Request, Step};
use frameworks::{Framework, Value, on_the_wire};
use memchr::memmem;
use mutations::Generator;
use rig::{Application, Firewall, MULTIPART, multipart, post};

/// A field as the detector was shown it.
struct Shown {
    place: &'static str,
    name: Vec<u8>,
    text: Vec<u8>,
}

/// `BARTIZAN_REQUESTS=100000` runs it for longer.
#[test]
#[ignore = "needs PHP, Django, Flask, Express, Rack and Go"]
fn whatever_a_framework_reads_was_shown_under_that_name_or_refused() {
    let count = std::env::var("BARTIZAN_REQUESTS").map_or(1500, |count| count.parse().unwrap());
    let readable = |request: Request| Some((shown(&request).ok()?, request));
    let cases: Vec<_> = (0..count).map(Generator::request).filter_map(readable).collect();
    let frameworks = Framework::all();
    let results = std::thread::scope(|scope| {
        let cases = &cases;
        let compare = |framework| scope.spawn(move || compare(framework, cases));
        let threads: Vec<_> = frameworks.iter().map(compare).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    println!("{count} requests, {} not refused; values and differences: {results:?}", cases.len());
    assert!(cases.len() as u64 > count / 2);
    assert!(results.iter().all(|&(values, differences)| values > count / 5 && differences == 0));
}

/// Counts the values that the framework reads, and those of them that were not shown.
fn compare(framework: &Framework, cases: &[(Vec<Shown>, Request)]) -> (u64, u64) {
    let (mut values, mut differences) = (0, 0);
    for (shown, request) in cases {
        for value in framework.read(request) {
            values += 1;
            if !was_shown(&value, shown) {
                differences += 1;
                let (name, text) = (value.name.escape_ascii(), value.text.escape_ascii());
                let request = on_the_wire(request).escape_ascii().to_string();
                println!("{} read {}:{name} = {text}\n    {request}", framework.name, value.place);
            }
        }
    }
    (values, differences)
}

fn shown(request: &Request) -> Result<Vec<Shown>, ExtractError> {
    let mut shown = Vec::new();
    let sink = &mut |field: &Field<'_>| {
        let (name, text) = (letters(field.name), visible(field.text));
        shown.push(Shown { place: field.place.as_str(), name, text });
    };
    let mut extractor = Extractor::new(Limits::default());
    extractor.head(&request.target, request.header_pairs(), sink)?;
    extractor.body(&request.body, sink)?;
    extractor.finish(sink)?;
    Ok(shown)
}

/// Whether each stretch of ASCII in the value is within one field that has the value's name, or that
/// has no name and so is beyond any exclusion for one.
fn was_shown(value: &Value, shown: &[Shown]) -> bool {
    // No application asks for such a name. Parsers make them of JSON or XML that is sent as a form,
    // and of escapes that they cannot decode.
    if value.name.iter().any(|byte| b"\"<{%=?".contains(byte)) {
        return true;
    }
    let name = letters(&value.name);
    let candidates = shown.iter().filter(|field| {
        field.place == value.place && (field.name.is_empty() || field.name.starts_with(&name))
    });
    let is_shown =
        |text: &[u8]| candidates.clone().any(|field| memmem::find(&field.text, text).is_some());
    // Ruby writes `?` for what it cannot decode.
    let stretches = value.text.split(|byte| !matches!(byte, b' '..=b'~') || *byte == b'?');
    stretches.filter(|stretch| stretch.len() >= 8).all(|stretch| {
        is_shown(&visible(stretch)) || unescaped(stretch).iter().any(|text| is_shown(text))
    })
}

/// What is shown in place of a text that holds further escapes.
fn unescaped(text: &[u8]) -> Vec<Vec<u8>> {
    let mut readings = Vec::new();
    _ = Extractor::new(Limits::default()).value(text, &mut |field: &Field<'_>| {
        if field.steps.iter().all(|step| matches!(step, Step::Percent | Step::Escapes)) {
            readings.push(visible(field.text));
        }
    });
    readings.retain(|text| !text.is_empty());
    readings
}

/// Frameworks replace or drop the punctuation in names, each in its own way.
fn letters(name: &[u8]) -> Vec<u8> {
    name.iter().copied().filter(u8::is_ascii_alphanumeric).collect()
}

/// They also differ on white space, and on which backslashes they drop.
fn visible(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| byte.is_ascii_graphic() && *byte != b'\\').collect()
}

#[test]
#[ignore = "needs the pictures, fonts and archives of Debian's packages"]
fn real_files_can_be_uploaded() {
    let mut find = Command::new("find");
    find.args(["/usr/share/wordpress", "/usr/share/go/src/", "-type", "f", "-size", "-1000k"]);
    find.args([
        "-regextype",
        "egrep",
        "-regex",
        r".*\.(png|jpe?g|gif|webp|ico|ttf|woff2?|gz|bz2|zip)",
    ]);
    let paths = program::output_of(&mut find);
    assert!(paths.lines().count() > 300);
    let firewall = Firewall::before(&Application::start(), "");
    let mut client = firewall.client();
    for path in paths.lines() {
        let body = multipart(&[(r#"name="f"; filename="f""#, &std::fs::read(path).unwrap())]);
        assert_eq!(client.ask(post("/", MULTIPART, body)).status(), 200, "{path}");
    }
}
