//! `halfclose demo`

use crate::Desk;
use predicates::str::contains;

#[test]
fn the_demo_passes_and_saves_nothing() {
    let desk = Desk::new();
    desk.sh("halfclose demo").success().stdout(contains("FAIL eof:answers-before-eof"));
    assert_eq!(desk.path("").read_dir().unwrap().count(), 0);
}
