//! `smlint explain`, and the manual page that is generated from it.

use crate::common::{fixture, smlint};

#[test]
fn a_page_says_what_fails_and_how_to_repair_it() {
    smlint(["explain", "baked-batch"]).run().exits(0).prints("error[baked-batch]").prints("Repair");
    smlint(["explain", "baked-bacth"]).run().refuses("did you mean `baked-batch`?");
}

#[test]
fn every_rule_has_a_repair() {
    for rule in smlint(["explain"]).json()["rules"].as_array().unwrap() {
        assert!(rule["explanation"].as_str().unwrap().contains("\n## Repair\n"), "{}", rule["name"]);
    }
}

#[test]
fn the_manual_is_up_to_date() {
    let (path, manual) = (fixture("../docs/rules.md"), smlint(["explain", "--format", "markdown"]).run().stdout);
    if std::env::var_os("SMLINT_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &manual).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == manual, "run SMLINT_UPDATE_DOCS=1 cargo test --test cli explain");
}
