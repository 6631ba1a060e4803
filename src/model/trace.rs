//! A stack trace or runtime abort that was recognised in a server's output.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub runtime: Runtime,
    pub shape: TraceShape,
    /// Tells causes apart: the error's type and top function, never a pid, path or line number.
    pub signature: String,
    /// The line that names the error.
    pub headline: String,
    /// The few lines that best show the error to a person.
    pub excerpt: Vec<String>,
}

impl Trace {
    /// The signature of a trace that ended before it named its error, as when a signal stops the printing.
    pub const CUT_SHORT: &str = "cut short";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TraceShape {
    /// Only a runtime prints this, for an error that nothing caught.
    Unhandled,
    /// How an uncaught error that ends the process looks, but a program can print the same.
    Ambiguous,
    /// A program caught the error and logged it.
    Handled,
    /// An uncaught error that looks just like an everyday warning, as in Perl.
    LikeAWarning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    Python,
    Node,
    Bun,
    Deno,
    Rust,
    Go,
    Java,
    Dotnet,
    Ruby,
    Perl,
    Php,
    Native,
}
