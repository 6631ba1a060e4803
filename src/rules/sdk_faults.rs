//! What the official SDKs get wrong by themselves, so that an author can tell those findings from their own.
//!
//! A finding is the SDK's only if the SDK's stock server shows the same one, with the same signature. `ci/interop`
//! checks that on the first and the last version of each range.

use crate::model::{Finding, Fix, FixKind, Package};

struct SdkFault {
    sdk: &'static str,
    versions: [&'static str; 2],
    id: &'static str,
    signatures: &'static [&'static str],
    /// Its path under the SDKs' organisation on GitHub, where a report is known.
    upstream: Option<&'static str>,
    /// Whether a small change to the server mends it.
    has_workaround: bool,
}

const LOST_REPLIES: SdkFault = SdkFault {
    sdk: "mcp",
    versions: ["1.30.0", "2.4.1"],
    id: "eof:answers-before-eof",
    signatures: &["lost replies"],
    upstream: Some("python-sdk/issues/2678"),
    has_workaround: false,
};
const PYTHON: SdkFault = SdkFault { versions: ["1.26.0", "2.4.1"], upstream: None, ..LOST_REPLIES };

const FAULTS: [SdkFault; 10] = [
    LOST_REPLIES,
    SdkFault {
        versions: ["1.26.0", "1.26.0"],
        id: "eof:no-crash",
        signatures: &["anyio.ClosedResourceError in send"],
        ..PYTHON
    },
    SdkFault {
        id: "broken-stdout:no-crash",
        signatures: &["broken pipe"],
        upstream: Some("python-sdk/pull/3097"),
        ..PYTHON
    },
    SdkFault {
        id: "sigint:exit-on-signal",
        signatures: &["asleep"],
        upstream: Some("python-sdk/issues/3551"),
        ..PYTHON
    },
    SdkFault {
        id: "sigint:no-crash",
        signatures: &["KeyboardInterrupt", "Fatal Python error in _enter_buffered_busy"],
        upstream: Some("python-sdk/issues/3551"),
        ..PYTHON
    },
    SdkFault {
        sdk: "@modelcontextprotocol/sdk",
        versions: ["1.23.0", "1.32.3"],
        id: "broken-stdout:no-crash",
        signatures: &["broken pipe"],
        upstream: Some("typescript-sdk/issues/1564"),
        has_workaround: true,
    },
    SdkFault { sdk: "@modelcontextprotocol/server", versions: ["2.1.0", "2.6.0"], upstream: None, ..LOST_REPLIES },
    SdkFault {
        sdk: "github.com/modelcontextprotocol/go-sdk",
        versions: ["1.9.1", "1.9.1"],
        upstream: Some("go-sdk/issues/1061"),
        ..LOST_REPLIES
    },
    SdkFault { sdk: "io.modelcontextprotocol.sdk:mcp", versions: ["2.2.0", "2.2.0"], upstream: None, ..LOST_REPLIES },
    SdkFault {
        sdk: "rmcp",
        versions: ["3.16.0", "3.16.0"],
        id: "eof:exit-code",
        signatures: &["exit 1"],
        upstream: None,
        has_workaround: true,
    },
];

/// The fix for a finding that is the SDK's, in place of the rule's own.
pub fn fix_from_sdk(found: &Finding, sdk: &Package) -> Option<Fix> {
    let version = numbers(sdk.version.as_ref()?)?;
    let fault = FAULTS.iter().find(|fault| {
        let [first, last] = fault.versions.map(|it| numbers(it).unwrap_or_default());
        (fault.sdk, fault.id) == (&sdk.name, found.id.as_str())
            && fault.signatures.contains(&found.signature.as_str())
            && (first..=last).contains(&version)
    })?;
    let upstream = fault.upstream.map(|path| format!(" (https://github.com/modelcontextprotocol/{path})"));
    let whose = format!("the fault is in {sdk}, whose quick start does the same{}", upstream.unwrap_or_default());
    Some(match fault.has_workaround {
        true => FixKind::WorkAroundSdk.worded(format!("{whose}. Until that is mended, {}", found.fix)),
        false => FixKind::WaitForSdk
            .worded(format!("{whose}. No small change to the server mends it safely; --allow from-sdk excuses it")),
    })
}

/// `None` for a pre-release.
fn numbers(version: &str) -> Option<Vec<u32>> {
    version.trim_start_matches('v').split('.').map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stock_server_is_checked_for_each_fault_at_both_ends_of_its_range() {
        let table: toml::Table = include_str!("../../ci/servers.toml").parse().unwrap();
        for (fault, version) in FAULTS.iter().flat_map(|fault| fault.versions.map(|it| (fault, it))) {
            let shows_it = |(name, row): (&String, &toml::Value)| {
                let text = |key| row.get(key).map(toml::Value::to_string).unwrap_or_default();
                (name.ends_with(version) || text("title").contains(version))
                    && text("command").to_lowercase().contains("stock")
                    && text("required").contains(&format!("\"{}\"", fault.id))
            };
            assert!(table["row"].as_table().unwrap().iter().any(shows_it), "{} {version}: {}", fault.sdk, fault.id);
        }
    }
}
