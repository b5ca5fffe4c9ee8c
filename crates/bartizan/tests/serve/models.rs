//! Near misses, shadow, promotion and rollback, with the built-in model made more lenient.

use std::fs;
use std::path::Path;

use bartizan_detect::Detector;
use bartizan_ml::ModelFile;
use bartizan_request::Field;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::*;

/// Past any log-odds that the judge gives.
const LENIENT: f32 = 60.0;

fn model(even_odds: f32) -> ModelFile {
    let mut file = Detector::embedded().to_file();
    let mut settings: Value = file.settings().unwrap();
    settings["even_odds"] = json!(even_odds);
    // Where even lies also decides how many judges are asked.
    settings["judges"] = json!(1);
    file.set_settings(&settings);
    file
}

#[test]
fn a_near_miss_is_stored_and_can_be_confirmed_as_an_attack() {
    let (application, folder, mut score) = (Application::start(), TempDir::new().unwrap(), 0.0);
    let lenient = Detector::from_file(&model(LENIENT)).unwrap();
    lenient.examine(&Field::of_value(XSS.as_bytes()), 0.0, &mut |hit| score = hit.score.max(score));
    model(LENIENT + score.ln() + 0.6).save(&folder.path().join("unsure")).unwrap();
    let command = ["serve", "--upstream", &application.url(), "--model", "unsure"];
    let firewall = Firewall::start_in(folder, &command, "");

    assert_eq!(firewall.status(get(&format!("/{XSS_QUERY}"), "")), 200);
    let event = &firewall.stored(1)[0];
    assert_eq!(
        json!([event["action"], event["reason"], event["status"]]),
        json!(["passed", "near_miss", 200])
    );

    let page = firewall.admin(&format!("/events/{}", event["id"].as_str().unwrap())).text();
    assert!(page.contains("It was an attack") && !page.contains("This was not an attack"));

    firewall.run(&["feedback", "attack", event["id"].as_str().unwrap()]);
    firewall.run(&["feedback", "benign", "--value", "-- a signature"]);
    let rows = firewall.json(&["feedback", "export"]);
    assert_eq!(
        json!(Vec::from_iter(rows.iter().map(|row| [&row["label"], &row["class"], &row["value"]]))),
        json!([["benign", null, "-- a signature"], ["attack", "xss", XSS]])
    );
}

#[test]
fn exported_feedback_corrects_the_built_in_model() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let formula = get("/sheet?cell=%27+OR+1%3D1+--+", "");
    let refusal = firewall.ask(&formula);
    firewall.stored(1);
    firewall.run(&["feedback", "benign", refusal.event_id()]);
    fs::write(firewall.path("confirmed.jsonl"), firewall.run(&["feedback", "export"])).unwrap();
    let mut train = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
    train.args(["train", "confirmed.jsonl", "--from", "built-in", "--no-audit", "--out", "new"]);
    let trained = train.current_dir(firewall.path("")).output().unwrap();
    assert!(trained.status.success(), "{trained:?}");
    firewall.reload("model = 'new'");
    assert_eq!(firewall.status(&formula), 200);
    assert_eq!(firewall.status(get(&format!("/{XSS_QUERY}"), "")), 403);
}

#[test]
fn a_candidate_is_watched_in_shadow_then_promoted_and_rolled_back() {
    let application = Application::start();
    let (firewall, attack) =
        (Firewall::before(&application, ""), get(&format!("/{XSS_QUERY}"), ""));
    model(LENIENT).save(&firewall.path("lenient")).unwrap();
    firewall.run(&["model", "try", "lenient"]);
    firewall.line("runs in shadow");
    assert_eq!((firewall.status(get("/", "")), firewall.status(&attack)), (200, 403));
    wait_for("the comparison", || {
        let expected = "Compared 2, skipped 0: it would block 0 more and pass 1 more";
        firewall.run(&["model"]).contains(expected).then_some(())
    });
    let [difference] = firewall.json(&["model", "--json"]).try_into().unwrap();
    assert_eq!(json!([difference["change"], difference["evidence"]]), json!(["would_pass", XSS]));

    fs::remove_file(firewall.path("lenient")).unwrap();
    firewall.run(&["model", "promote"]);
    firewall.wait_for_status(&attack, 200);
    firewall.reload("");
    assert_eq!(firewall.status(&attack), 200);

    let line =
        format!("192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] \"GET /{XSS_QUERY} HTTP/1.1\" 200 5\n");
    fs::write(firewall.path("access.log"), line).unwrap();
    let replay = firewall.attempt(&["model", "compare", "built-in", "access.log"]);
    assert_eq!(replay.status.code(), Some(1));
    assert!(replay.stdout.starts_with(b"access.log:1: would block xss"), "{replay:?}");

    firewall.run(&["model", "rollback"]);
    firewall.wait_for_status(&attack, 403);
    assert_eq!(firewall.attempt(&["model", "rollback"]).status.code(), Some(2));
}

#[test]
fn a_backdoored_model_needs_a_flag_and_an_unaudited_one_is_noted() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let save = |path: &Path, audit: Value| {
        let mut file = model(LENIENT);
        file.provenance.insert(Detector::AUDIT.to_owned(), audit);
        file.save(path).unwrap();
    };
    save(&firewall.path("poisoned"), json!({ "backdoored": true }));
    save(&firewall.path("unknown"), Value::Null);

    let serve = ["serve", "--mirror", "--listen", "0", "--admin", "0", "--model", "poisoned"];
    for command in [&serve[..], &["model", "promote", "poisoned"]] {
        let refusal = String::from_utf8(firewall.attempt(command).stderr).unwrap();
        assert!(refusal.contains("--allow-backdoored"), "{refusal}");
    }
    assert!(firewall.reload("model = 'poisoned'").contains("failed"));
    firewall.reload("model = 'unknown'");
    firewall.line("never audited");
    firewall.run(&["model", "promote", "poisoned", "--allow-backdoored"]);
    firewall.line("found a backdoor in the model in force");
}

#[test]
fn each_action_names_its_promotion_or_trial_and_can_be_repeated_and_undone() {
    let firewall = Firewall::start(&["--mirror"], "");
    for (name, even_odds) in [("one", 1.0), ("two", 2.0), ("three", 3.0)] {
        model(even_odds).save(&firewall.path(name)).unwrap();
        firewall.run(&["model", if name == "three" { "try" } else { "promote" }, name]);
    }
    let state = || {
        let models = firewall.api("/api/models");
        let in_force = models["in_force"].as_str().unwrap().split(' ').next();
        json!([in_force, models["trial"]["model"]["name"]])
    };
    assert_eq!(firewall.click("/models/rollback?promotion=1"), 409);
    let [restore, _] = [(); 2].map(|()| firewall.act("/api/models/rollback?promotion=2").unwrap());
    assert_eq!(state(), json!(["one", "three"]));
    firewall.act(&restore);
    assert_eq!(state(), json!(["two", "three"]));

    let since = firewall.api("/api/models")["trial"]["since"].take();
    let stop = format!("/api/models/stop?since={}", since.as_str().unwrap());
    let [resume, _] = [(); 2].map(|()| firewall.act(&stop).unwrap());
    assert_eq!(state(), json!(["two", null]));
    firewall.act(&resume);
    assert_eq!(state(), json!(["two", "three"]));
    firewall.run(&["model", "try", "one"]);
    assert_eq!((firewall.click(&stop), state()), (409, json!(["two", "one"])));

    firewall.run(&["model", "promote", "two"]);
    assert_eq!(firewall.json(&["model", "history", "--json"]).len(), 2);
}

#[test]
fn a_candidate_that_would_block_much_of_what_passed_is_promoted_only_by_force() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    model(LENIENT).save(&firewall.path("lenient")).unwrap();
    firewall.run(&["model", "promote", "lenient"]);
    firewall.run(&["model", "try", "built-in"]);
    firewall.line("runs in shadow");
    for target in ["", XSS_QUERY, XSS_QUERY] {
        assert_eq!(firewall.status(get(&format!("/{target}"), "")), 200);
    }
    let trial = wait_for("the comparison", || {
        Some(firewall.api("/api/models")["trial"].take()).filter(|it| it["compared"] == 3)
    });
    for command in [&["model", "promote"][..], &["model", "promote", "built-in"]] {
        let refusal = String::from_utf8(firewall.attempt(command).stderr).unwrap();
        assert!(refusal.contains("blocked 2 of the 3") && refusal.contains("--force"), "{refusal}");
    }
    let promote = format!("/api/models/promote/{}", trial["model"]["id"].as_str().unwrap());
    assert_eq!(firewall.click(&promote), 400);
    let undos = [(); 2].map(|()| firewall.act(&format!("{promote}?force=true")).unwrap());
    assert_eq!(undos, ["/api/models/rollback?promotion=2"; 2]);
    firewall.wait_for_status(&get(&format!("/{XSS_QUERY}"), ""), 403);
}
