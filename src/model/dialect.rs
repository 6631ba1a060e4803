//! Which protocol a server speaks, and the requests that its user allows.

use super::text::display_as_serialized;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Mcp,
    Lsp,
    Acp,
    Jsonrpc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    #[default]
    Lines,
    Headers,
}

display_as_serialized!(Protocol, Framing);

/// One revision of one protocol.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    pub protocol: Protocol,
    pub revision: String,
    pub framing: Framing,
}

/// A request that the user allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub method: String,
    pub params: Option<Value>,
    /// It is sent without an id. Only a recorded conversation has such calls.
    pub is_notification: bool,
}

/// What the host of a recorded conversation said apart from its calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecordedHost {
    /// What it declared in its handshake, such as its capabilities.
    pub opening: serde_json::Map<String, Value>,
    /// Its results for the server's own requests, in order. Each has the request's method or, where that is not known,
    /// the request's id as JSON text.
    pub answers: Vec<(String, Value)>,
    /// `halfclose record` saw the server's results too, so each id that the server made is a reference already.
    pub has_references: bool,
}

/// A file that the client opens in a language server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// As the user gave it.
    pub path: PathBuf,
    pub text: String,
}

impl Document {
    /// Where its copy goes, relative to a trial's workspace.
    pub fn place(&self) -> &Path {
        let stays_inside = self.path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let inside = self.path.strip_prefix(".").unwrap_or(&self.path);
        if stays_inside { inside } else { Path::new(self.path.file_name().unwrap_or_default()) }
    }
}

impl Call {
    const TOOL_METHOD: &str = "tools/call";

    pub fn new(method: impl Into<String>, params: Option<Value>) -> Self {
        Self { method: method.into(), params, is_notification: false }
    }

    pub fn tool(name: &str, arguments: Value) -> Self {
        let params = serde_json::json!({ "name": name, "arguments": arguments });
        Self::new(Self::TOOL_METHOD, Some(params))
    }

    pub fn tool_name(&self) -> Option<&str> {
        self.params.as_ref().filter(|_| self.method == Self::TOOL_METHOD)?.get("name")?.as_str()
    }

    /// What a placeholder calls it: the tool, or else the method.
    pub fn name(&self) -> &str {
        self.tool_name().unwrap_or(&self.method)
    }

    pub fn has_a_unique_value(&self) -> bool {
        self.params.as_ref().is_some_and(|params| params.to_string().contains(super::UNIQUE))
    }

    /// The method, with the tool's name for a tool call.
    pub fn label(&self) -> String {
        self.tool_name().map_or_else(|| self.method.clone(), |name| format!("{} {name}", self.method))
    }
}
