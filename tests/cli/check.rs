//! The flags, the exit status and the text report of `smlint check`.

use crate::common::smlint;

#[test]
fn a_damaged_model_is_a_finding() {
    smlint(["check", "load/graph-file-empty"])
        .run()
        .exits(1)
        .prints("error[unreadable-model]: saved_model.pb is empty");
}
