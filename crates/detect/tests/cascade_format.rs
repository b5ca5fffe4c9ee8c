//! A cascade that a user stored must score the same in every later release. Its weights mean nothing
//! without the tokens, screen and evidence that they were trained on, so a change to those fails
//! here, and needs a new format version that still reads this one.

use bartizan_detect::{Detector, Hit};
use bartizan_ml::ModelFile;
use bartizan_request::Field;

/// A word of each role, in the order of the roles' bits.
const WORDS: &str = "sleep whoami onerror javascript __class__ system alert passwd script or select \
    like etc cat concat from the gopher window php uid ne doctype img src location config count var";

/// The shapes of a member's tensors in each version.
fn tensors(version: u32) -> [(&'static str, [usize; 2]); 9] {
    let (ids, inputs) = if version == 1 { (232, 143) } else { (240, 202) };
    [
        ("embedding.weight", [ids, 32]),
        ("first.weight", [64, 160]),
        ("first.bias", [1, 64]),
        ("second.weight", [96, 320]),
        ("second.bias", [1, 96]),
        ("hidden.weight", [64, inputs]),
        ("hidden.bias", [1, 64]),
        ("output.weight", [17, 64]),
        ("output.bias", [1, 17]),
    ]
}

/// Each text, how many spans of it are judged, and the score of the first.
const JUDGED: [(&str, usize, f32); 10] = [
    ("1' OR concat(a, 0x41) LIKE 'b' union select 1 from t -- ", 1, 0.50114),
    ("1); select sleep(5)#", 1, 0.60043),
    ("\"><img src=javascript:x onerror=alert(1)><script>window.a</script>", 1, 0.65376),
    ("; c'a't /etc/passwd | $(whoami) && /???/c?t", 1, 0.58618),
    ("../../../etc/passwd\0.php", 1, 0.56261),
    ("gopher://me@0x7f.1:6379/_ http://169.254.169.254/", 1, 0.53706),
    ("{{config.__class__.system('x')}} [$ne] <!DOCTYPE a>", 1, 0.55465),
    ("*)(uid=*)\r\nLocation: //10.0.0.1 count(var)", 1, 0.58869),
    ("The déjà vu of onLoaded 12345 a1b2, again and AGAIN!!!!!!!", 1, 0.56112),
    (
        "[1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9,0]",
        2,
        0.51604,
    ),
];

/// A parameter's name and value, and its scores in version 2: of a span, and of what would run.
const JUDGED_BY_NAME: [(&str, &str, &[f32]); 8] = [
    ("a", "1;if true; then env i${x}d>b; fi #c", &[0.63577, 0.83626]),
    ("a", "b\";f(){ $(rev<<<di);};f|c'a't;\"", &[0.44214, 0.82729]),
    ("a", "42 or not x between 1 and abs(2)--", &[0.66725, 0.83598]),
    ("a", "x' union select 1,'b' from t where c glob '*", &[0.66486, 0.77924]),
    ("cmd", "whoami", &[0.56014]),
    ("fileName", "a.php", &[0.53427]),
    ("a.path", "../../etc/a.conf", &[0.57148]),
    ("sql", "select 1", &[0.54630, 0.59324]),
];

/// Written as that version writes it, with arbitrary weights, since trained ones take a megabyte.
fn stored(version: u32) -> Detector {
    let mut state = 1_u32;
    let mut byte = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    let words = WORDS.split(' ').zip(0..).map(|(word, role)| (word, 1_u32 << role));
    let mut file = ModelFile::new("request model", version, "cascade");
    let mut settings =
        serde_json::json!({ "judges": 2, "even_odds": 3.0, "words": Vec::from_iter(words) });
    if version == 2 {
        settings["reads_short_values"] = true.into();
        let mut weights = |count| Vec::from_iter((0..count).map(|_| f32::from(byte()) / 999.0));
        let of_kinds = Vec::from_iter((0..7).map(|_| weights(27)));
        settings["syntax"] =
            serde_json::json!({ "weights": of_kinds, "word_weights": weights(170), "exempt": [] });
    }
    file.set_settings(&settings);
    file.put("screen", &[1 << 16], &Vec::from_iter((0..1 << 16).map(|_| byte() % 8)));
    for judge in ["judge0", "judge1"] {
        for (name, shape @ [rows, columns]) in tensors(version) {
            let values = (0..rows * columns).map(|_| (f32::from(byte()) - 127.5) / 600.0);
            file.put(&format!("{judge}.{name}"), &shape, &Vec::from_iter(values));
        }
    }
    reopened(&file)
}

fn reopened(file: &ModelFile) -> Detector {
    let file = ModelFile::from_bytes(&file.to_bytes(), Detector::KIND, Detector::VERSION);
    Detector::from_file(&file.unwrap()).unwrap()
}

fn hits(detector: &Detector, name: &str, text: &str) -> Vec<Hit> {
    let (field, mut hits) = (Field::of_value(text.as_bytes()), Vec::new());
    detector.examine(&Field { name: name.as_bytes(), ..field }, 0.0, &mut |hit| hits.push(hit));
    hits
}

#[test]
fn a_version_1_cascade_scores_as_it_did_even_once_it_is_saved_again() {
    for detector in [stored(1), reopened(&stored(1).to_file())] {
        for (text, spans, score) in JUDGED {
            let hits = hits(&detector, "cmd", text);
            assert_eq!((hits.len(), hits[0].class.as_str()), (spans, "code"), "{text}");
            assert!((hits[0].score - score).abs() < 1e-4, "{text}: {}", hits[0].score);
        }
        assert_eq!(hits(&detector, "cmd", "whoami"), []);
    }
}

#[test]
fn a_version_2_cascade_scores_as_it_did() {
    let detector = stored(2);
    let scores = JUDGED_BY_NAME.map(|(name, text, _)| {
        Vec::from_iter(hits(&detector, name, text).iter().map(|hit| hit.score))
    });
    for (found, (.., pinned)) in scores.iter().zip(JUDGED_BY_NAME) {
        let is_same = found.iter().zip(pinned).all(|(found, pinned)| (found - pinned).abs() < 1e-4);
        assert!(is_same && found.len() == pinned.len(), "{scores:?}");
    }
}
