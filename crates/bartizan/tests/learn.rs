//! `bartizan learn` and `--profile`, through the real binary.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

fn logged(client: usize, target: &str, status: u16) -> String {
    format!(
        "192.0.2.{client} - - [17/May/2015:10:05:03 +0000] \"GET {target} HTTP/1.1\" {status} 5\n"
    )
}

fn shop(lines: std::ops::Range<usize>, clients: usize) -> String {
    lines
        .map(|line| logged(line % clients, &format!("/pay?price={}", 10 + line * 37 % 9000), 200))
        .collect()
}

/// The exit status, and standard output followed by standard error.
fn run(folder: &Path, args: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = command.current_dir(folder).args(args.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn folder(files: &[(&str, String)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn first_json(text: &str) -> Value {
    serde_json::from_str(text.lines().next().unwrap()).unwrap()
}

#[test]
fn a_learned_profile_is_shown_and_used_by_scan_and_eval() {
    let noise =
        logged(1, "/pay?price=%3Cscript%3Ealert(1)%3C/script%3E", 200) + &logged(2, "/x", 404);
    let folder = folder(&[
        ("log", shop(0..900, 200) + &noise),
        ("good", shop(900..950, 200)),
        // Twice, and long enough for the detector to remember it as harmless.
        ("bad", logged(1, "/pay?price=absolutelynothing", 200).repeat(2)),
        ("allow.toml", "[[exclude]]\nfield = \"query:price\"\nclass = \"anomaly\"\n".into()),
    ]);
    let run = |args| run(folder.path(), args);
    let (status, text) = run("learn log --out p");
    assert!(
        status == 0
            && text.starts_with("Learned from 900 requests; 1 flagged as attacks and 1 refused"),
        "{text}"
    );
    assert!(run("profile p").1.contains("2 to 4 digits; required"));
    assert_eq!(first_json(&run("profile p --json").1)["endpoints"][0]["ready"], true);

    assert_eq!([run("scan bad").0, run("scan good --profile p").0], [0, 0]);
    assert_eq!(run("scan bad --profile p --config allow.toml").0, 0);
    let (status, text) = run("scan bad --profile p --json");
    let finding = first_json(&text);
    assert_eq!(
        (status, &finding["class"], &finding["field"]),
        (1, &"anomaly".into(), &"query:price".into())
    );
    assert!(
        finding["evidence"]
            .as_str()
            .unwrap()
            .starts_with("price was always 2 to 4 digits; this has letters")
    );
    let figures = first_json(&run("eval --benign good --attack bad --profile p --json").1);
    assert_eq!([&figures["recall"], &figures["false_positive_rate"]], [1.0, 0.0]);
}

#[test]
fn merged_parts_give_the_same_profile() {
    let folder = folder(&[("a", shop(0..400, 200)), ("b", shop(400..900, 200))]);
    for args in ["a b --out whole", "a --partial --out part", "b --merge part --out merged"] {
        assert_eq!(run(folder.path(), &format!("learn {args}")).0, 0);
    }
    let [whole, merged] =
        ["whole", "merged"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert!(whole == merged);
}

#[test]
fn a_proposed_exclusion_works_as_printed() {
    let query = |line| format!("/explore/{line}?sql=1'+UNION+SELECT+name{line},pass+FROM+users--");
    let folder = folder(&[(
        "log",
        shop(0..100, 50) + &(0..30).map(|line| logged(line, &query(line), 200)).collect::<String>(),
    )]);
    let run = |args| run(folder.path(), args);
    assert!(run("learn log --out p").1.contains("Exclusions proposed: 1"));
    std::fs::write(folder.path().join("c.toml"), run("profile p --exclusions").1).unwrap();
    assert_eq!([run("scan log").0, run("scan log --config c.toml").0], [1, 0]);
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let folder = folder(&[
        ("mine", shop(0..100, 1)),
        ("empty", String::new()),
        ("junk", "junk\n".into()),
        ("old", "kept".into()),
    ]);
    for (args, words) in [
        ("learn mine --out old", "--ignore-clients"),
        ("learn empty --out old", "no request to learn from"),
        ("learn junk --out old", "no line is readable"),
        ("learn old --out old", "would overwrite"),
        ("learn mine --out no/p", "no such folder"),
        ("scan mine --profile junk", "cannot use the profile junk"),
    ] {
        let (status, text) = run(folder.path(), args);
        assert!(status == 2 && text.contains(words), "{args}: {text}");
    }
    assert_eq!(std::fs::read(folder.path().join("old")).unwrap(), b"kept");
    assert!(
        run(folder.path(), "learn mine --ignore-clients --out p")
            .1
            .contains("1 of 1 endpoints are ready")
    );
}
