//! The Language Server Protocol.

use super::{Client, Facts, Introduction, ProtocolAdapter, call, client_info, introduced};
use crate::model::{Call, Capabilities, Document, Framing, Id, Level, RpcError};
use serde_json::{Value, json};
use std::path::Path;

const REVISION: &str = "3.17";

const WATCHDOG_FIX: &str =
    "poll the processId that initialize gave, and exit once that process has gone or its start time has changed";

pub const FACTS: Facts = Facts {
    name: "LSP",
    revisions: &[REVISION],
    framing: Framing::Headers,
    has_documents: true,
    has_exit_request: true,
    early_methods: Some(&[
        "$/progress",
        "telemetry/event",
        "window/logMessage",
        "window/showMessage",
        "window/showMessageRequest",
    ]),
    lost_reply_level: Level::Advice,
    watchdog_fix: WATCHDOG_FIX,
    watchdog_fix_behind_a_launcher: WATCHDOG_FIX,
    ..Facts::USUAL
};

pub struct Lsp;

fn root_uri(client: &Client) -> Option<String> {
    client.workspace.as_deref().map(uri)
}

/// `C:\a b` is `file:///C:/a%20b`, and `\\server\share` is `file://server/share`.
fn uri(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    let (start, rest) = match bytes.strip_prefix(br"\\?\").unwrap_or(bytes) {
        [drive, b':', rest @ ..] if drive.is_ascii_alphabetic() => (format!("/{}:", char::from(*drive)), rest),
        [b'\\', b'\\', rest @ ..] | [b'U', b'N', b'C', b'\\', rest @ ..] => (String::new(), rest),
        rest => (String::new(), rest),
    };
    let escaped = rest.iter().map(|&byte| match byte {
        b'\\' if !bytes.starts_with(b"/") => "/".into(),
        b'/' | b'-' | b'_' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    format!("file://{start}{}", escaped.collect::<String>())
}

/// LSP's name for a file's language. For most, that is the extension.
fn language_id(path: &Path) -> &str {
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or("plaintext") {
        "cc" | "cxx" | "hpp" => "cpp",
        "cs" => "csharp",
        "ex" | "exs" => "elixir",
        "h" => "c",
        "hs" => "haskell",
        "js" | "mjs" | "cjs" => "javascript",
        "jsx" => "javascriptreact",
        "kt" => "kotlin",
        "md" => "markdown",
        "pl" | "pm" => "perl",
        "py" | "pyi" => "python",
        "rb" => "ruby",
        "rs" => "rust",
        "sh" | "bash" => "shellscript",
        "tex" => "latex",
        "ts" | "mts" | "cts" => "typescript",
        "tsx" => "typescriptreact",
        "yml" => "yaml",
        other => other,
    }
}

fn folders(client: &Client) -> Value {
    root_uri(client).map_or(Value::Null, |uri| json!([{ "uri": uri, "name": "workspace" }]))
}

impl ProtocolAdapter for Lsp {
    fn opening(&self, client: &Client) -> Call {
        let capabilities = match client.capabilities {
            Capabilities::None => json!({}),
            Capabilities::Full => json!({
                "window": { "workDoneProgress": true },
                "workspace": {
                    "configuration": true,
                    "workspaceFolders": true,
                    "didChangeWatchedFiles": { "dynamicRegistration": true },
                },
            }),
        };
        let params = json!({
            "processId": client.pid,
            "clientInfo": client_info(),
            "rootUri": root_uri(client),
            "workspaceFolders": folders(client),
            "capabilities": capabilities,
        });
        call("initialize", params)
    }

    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction> {
        let result =
            reply.ok().filter(|result| result["capabilities"].is_object() && result["protocolVersion"].is_null())?;
        let provider = &result["capabilities"]["workspaceSymbolProvider"];
        let symbols = |query| {
            Vec::from_iter(
                (provider.is_object() || provider == true).then(|| call("workspace/symbol", json!({ "query": query }))),
            )
        };
        Some(Introduction {
            cheap: symbols("halfclose"),
            lists: symbols(""),
            ..introduced(&result["serverInfo"], REVISION)
        })
    }

    fn unknown(&self) -> Call {
        call("$/halfclose/unknown", json!({}))
    }

    fn greeted(&self) -> Option<Call> {
        Some(call("initialized", json!({})))
    }

    fn notification(&self, _client: &Client) -> Option<Call> {
        Some(call("$/setTrace", json!({ "value": "off" })))
    }

    fn open(&self, document: &Document, client: &Client) -> Option<Call> {
        let path = client.workspace.as_ref()?.join(document.place());
        let item = json!({ "uri": uri(&path), "languageId": language_id(&path), "version": 1, "text": document.text });
        Some(call("textDocument/didOpen", json!({ "textDocument": item })))
    }

    fn cancellation(&self, id: &Id) -> Option<Call> {
        Some(call("$/cancelRequest", json!({ "id": id })))
    }

    fn answer(&self, method: &str, params: &Value, client: &Client) -> Option<Value> {
        match method {
            "workspace/configuration" => Some(json!(vec![Value::Null; params["items"].as_array().map_or(0, Vec::len)])),
            "workspace/workspaceFolders" => Some(folders(client)),
            "workspace/applyEdit" => Some(json!({ "applied": false })),
            "window/showDocument" => Some(json!({ "success": false })),
            "client/registerCapability"
            | "client/unregisterCapability"
            | "window/workDoneProgress/create"
            | "window/showMessageRequest" => Some(Value::Null),
            _ => method.ends_with("/refresh").then_some(Value::Null),
        }
    }

    fn needs_a_workspace(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_of_any_system_becomes_a_file_uri() {
        for (path, wanted) in [
            (r"/tmp/a b\c", "file:///tmp/a%20b%5Cc"),
            (r"C:\Users\a b", "file:///C:/Users/a%20b"),
            (r"\\?\C:\Users", "file:///C:/Users"),
            (r"\\server\share\a", "file://server/share/a"),
            (r"\\?\UNC\server\share", "file://server/share"),
        ] {
            assert_eq!(super::uri(path.as_ref()), wanted);
        }
    }
}
