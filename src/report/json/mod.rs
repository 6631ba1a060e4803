//! The report that a program reads.

mod legacy;

use crate::model::{Report, SCHEMA_VERSION};
use crate::wire::inert;
use serde::Deserialize;

pub fn write(report: &Report) -> String {
    inert::json(&serde_json::to_string_pretty(report).expect("a report has only text keys")) + "\n"
}

/// Fields that a later release added are ignored, and those that an earlier one lacked are filled in.
pub fn read(text: &str) -> Result<Report, String> {
    #[derive(Deserialize)]
    struct Envelope {
        schema_version: u64,
        tool_version: String,
        #[serde(rename = "servers")]
        _servers: serde::de::IgnoredAny,
    }
    let envelope: Envelope = serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => "this JSON is not a halfclose report; write one with `halfclose check --json FILE`".to_owned(),
        false => format!("not valid JSON: {error}"),
    })?;
    if envelope.schema_version > u64::from(SCHEMA_VERSION) {
        return Err(format!(
            "halfclose {} wrote this report with schema_version {}, and this one reads up to {SCHEMA_VERSION}; upgrade it",
            envelope.tool_version, envelope.schema_version
        ));
    }
    let mut report: Report =
        serde_json::from_str(text).map_err(|error| format!("not a report that this halfclose can read: {error}"))?;
    report.servers.iter_mut().chain(&mut report.clients).for_each(legacy::upgrade);
    Ok(report)
}
