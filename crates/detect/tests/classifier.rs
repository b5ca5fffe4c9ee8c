mod pretrained;

use std::path::Path;

use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::{
    Architecture, Classifier, Labelled, Preset, Pretrained, Recipe, texts_of,
};
use bartizan_detect::{Class, Detector, Hit, Reads};
use bartizan_ml::{ModelFile, Rng};
use bartizan_request::{Field, Place, Request};

const XSS: &str = "<script>alert(7)</script>";

fn sentence(rng: &mut Rng, words: usize) -> String {
    let vocabulary =
        ["the", "parcel", "came", "late", "and", "was", "wet", "but", "fine", "thanks"];
    (0..words).map(|_| vocabulary[rng.usize(..vocabulary.len())]).collect::<Vec<_>>().join(" ")
}

fn trained(architecture: Architecture, preset: Option<Preset>) -> Classifier {
    let mut rng = Rng::with_seed(1);
    let row = |n: usize| match n % 4 {
        0 => Labelled::new(format!("<script>alert({n})</script>"), "xss"),
        1 => Labelled::new(format!("{n}' or {n}={n} --"), "sqli"),
        _ => Labelled::new(sentence(&mut rng, 1 + n % 9), "benign"),
    };
    let rows: Vec<_> = (0..300).map(row).collect();
    let recipe = Recipe { embedding: 16, hidden: 16, ..Recipe::new(architecture, preset) };
    let options =
        bartizan_ml::TrainOptions { epochs: 8, learning_rate: 0.01, ..recipe.training.clone() };
    let mut classifier = Classifier::new(recipe, &rows).unwrap();
    classifier.fit(&rows, &[], &options, &mut |_| ()).unwrap();
    classifier
}

fn hits(detector: &Detector, field: &Field<'_>) -> Vec<Hit> {
    let mut hits = Vec::new();
    detector.examine(field, Detector::THRESHOLD, &mut |hit| hits.push(hit));
    hits
}

fn reloaded(classifier: &Classifier) -> Detector {
    let bytes = classifier.to_file().to_bytes();
    Detector::from_file(&ModelFile::from_bytes(&bytes, Detector::KIND, Detector::VERSION).unwrap())
        .unwrap()
}

#[test]
fn each_architecture_finds_an_attack_anywhere_in_a_long_field() {
    for architecture in Architecture::ALL {
        let classifier = trained(architecture, None);
        let detector = reloaded(&classifier);
        assert_eq!(detector.warning(), None);
        let prose = sentence(&mut Rng::with_seed(2), 600);
        assert_eq!(hits(&detector, &Field::of_value(prose.as_bytes())), [], "{architecture:?}");
        for at in [0, 555, 1500, prose.len()] {
            let text = format!("{} {XSS} {}", &prose[..at], &prose[at..]);
            let found = hits(&detector, &Field::of_value(text.as_bytes()));
            let worst = found
                .iter()
                .max_by(|a, b| a.score.total_cmp(&b.score))
                .expect("the attack is found");
            assert_eq!(worst.class, Class::Xss, "{architecture:?} at {at}");
            assert!(
                worst.span.start < at + XSS.len() && at < worst.span.end && worst.span.len() < 300
            );
            assert_eq!(classifier.classify(text.as_bytes()).score, worst.score);
            assert_eq!(classifier.classify_all(&[text])[0].score, worst.score);
        }
    }
}

#[test]
fn a_preset_truncates_and_says_so() {
    let detector = reloaded(&trained(Architecture::TextCnn, Some(Preset::Paper001)));
    assert!(detector.warning().unwrap().contains("truncates each text to 100 tokens"));
    assert_eq!(hits(&detector, &Field::of_value(XSS.as_bytes())).len(), 1);
    let late = sentence(&mut Rng::with_seed(2), 100) + XSS;
    assert_eq!(hits(&detector, &Field::of_value(late.as_bytes())), []);
}

#[test]
fn routine_fields_pass_unread_and_others_in_their_place_do_not() {
    let classifier = trained(Architecture::TextCnn, None);
    let is_read = |place, name: &str, text: &str| {
        let mut read = false;
        let field = Field { place, name: name.as_bytes(), ..Field::of_value(text.as_bytes()) };
        classifier.examine(&field, 0.0, &mut |_| read = true);
        read
    };
    for (place, name, text) in [
        (
            Place::Header,
            "User-Agent",
            "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
        ),
        (Place::Header, "accept", "text/html,application/xml;q=0.9,*/*;q=0.8"),
        (Place::Header, "sec-ch-ua", r#""Chromium";v="118", "Not=A?Brand";v="99""#),
        (Place::Header, "x-forwarded-for", "192.0.2.1, 192.0.2.2"),
        (Place::Cookie, "session", "a9F/3+x0=="),
        (Place::Path, "", "/blog/select-a-table.html"),
        (Place::Query, "sort", "price_asc"),
        (Place::Query, "from", "https://www.example.com/a?b=1"),
    ] {
        assert!(!is_read(place, name, text), "{text}");
        assert!(is_read(place, name, &format!("{text}' or 1=1")), "{text}");
    }
    assert!(is_read(Place::Cookie, "id", "1 union select a from b"));
    assert!(is_read(Place::Path, "", "/a/../../etc/passwd"));
}

#[test]
fn words_and_links_are_read_by_a_model_whose_attacks_have_that_shape() {
    for attack in ["sqlmap", "http://10.0.0.1/admin"] {
        let rows = [Labelled::new(attack, "other"), Labelled::new("a b", "benign")];
        let classifier = Classifier::new(Recipe::new(Architecture::TextCnn, None), &rows).unwrap();
        let mut read = false;
        classifier.examine(&Field::of_value(attack.as_bytes()), 0.0, &mut |_| read = true);
        assert!(read, "{attack}");
    }
}

#[test]
fn any_bytes_give_spans_inside_the_field() {
    let mut rng = Rng::with_seed(5);
    for preset in [None, Some(Preset::Paper001), Some(Preset::Paper000)] {
        let classifier = trained(Architecture::TextCnn, preset);
        for length in (0..900).step_by(23) {
            let text: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
            classifier.examine(&Field::of_value(&text), 0.0, &mut |hit| {
                assert!(text.get(hit.span).is_some() && (0.0..=1.0).contains(&hit.score));
            });
        }
    }
}

fn post(target: &str, body: &str) -> Content {
    let headers = vec![("Content-Type".into(), b"application/x-www-form-urlencoded".into())];
    Content::Request(Request {
        method: "POST".into(),
        target: target.into(),
        headers,
        body: body.into(),
    })
}

#[test]
fn a_line_model_reads_the_target_whole_and_body_fields_after_its_path() {
    let texts = texts_of(
        &post("http://shop.example/a%20b?q=1+2&r=%27", "note=%3Cb%3E"),
        Reads::Lines,
        |_| true,
    );
    assert_eq!(texts[0], b"/a b?q=1 2&r='");
    assert!(texts.contains(&b"/a b?note=<b>".to_vec()));
}

#[test]
fn an_attack_request_does_not_teach_its_harmless_fields() {
    let row =
        |attack, content| Row { attack, class: None, content, source: "test".into(), line: 1 };
    let rows =
        [row(true, post("/find?lang=en", "q=x'--")), row(false, post("/find?lang=en", "q=shoes"))];
    assert_eq!(Labelled::from_rows(&rows, Reads::Fields)[0], Labelled::new("x'--", "other"));
}

const SMALL_BERT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pretrained/small");

#[test]
fn a_pretrained_bert_gives_what_it_gives_in_pytorch() {
    let golden = include_str!("pretrained/small.json");
    let distance = pretrained::distance_from_pytorch(Path::new(SMALL_BERT), golden);
    assert!(distance < 1e-3, "{distance}");
}

#[test]
fn a_pretrained_bert_sees_line_breaks_and_any_bytes() {
    let pretrained = Pretrained::load(Path::new(SMALL_BERT), None).unwrap();
    let rows = [Labelled::new("a", "benign"), Labelled::new("b", "crlf")];
    let new = Classifier::starting_from(Some(&pretrained), pretrained.recipe().clone(), &rows);
    let classifier = new.unwrap();
    let mut ids = classifier.tokeniser().ids(b"a\r\n\0\t\xff");
    ids.dedup();
    assert_eq!(ids.len(), 6);
    let rng = &mut Rng::with_seed(0);
    for length in 0..200 {
        let text = Vec::from_iter((0..length).map(|_| rng.u8(..)));
        assert!(classifier.classify(&text).odds.is_finite());
    }
}
