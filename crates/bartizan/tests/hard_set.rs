//! The embedded model keeps its measured accuracy on the hard set.

use std::process::Command;

#[test]
fn the_model_cards_figures_hold() {
    let hard_set = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hard-set");
    let mut eval = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = eval.args(["eval", "--json", hard_set]).output().unwrap();
    let figures: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&figures["rows"], &figures["attacks"]], [702, 302]);
    assert!(figures["missed"].as_u64().unwrap() <= 4, "{}", figures["missed"]);
    assert!(figures["false_alarms"].as_u64().unwrap() <= 2, "{}", figures["false_alarms"]);
}
