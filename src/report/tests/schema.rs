use crate::model::Report;
use std::fs;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schema/report.schema.json");

#[test]
fn the_report_schema_is_current() {
    let mut schema = schemars::schema_for!(Report);
    schema.insert("title".into(), "halfclose report".into());
    schema.insert("description".into(), "What `halfclose --json` writes. A later release may add fields.".into());
    let schema = format!("{:#}\n", schema.to_value());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, &schema).unwrap();
    }
    let is_current = fs::read_to_string(PATH).is_ok_and(|saved| saved == schema);
    assert!(is_current, "schema/report.schema.json is stale; run `UPDATE_DOCS=1 cargo test --lib the_report_schema`");
}
