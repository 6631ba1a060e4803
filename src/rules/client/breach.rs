//! What a client rule's check returns.

use crate::model::{Level, RuleId};

/// One rule broken in one cell.
#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub rule: RuleId,
    pub level: Level,
    /// Tells causes apart. It holds no pid or time.
    pub signature: String,
    pub message: String,
    /// Lines of the client's own output.
    pub excerpt: Vec<String>,
    pub fix: &'static str,
}

impl Breach {
    pub(super) fn new(
        rule: RuleId,
        level: Level,
        signature: impl Into<String>,
        message: String,
        fix: &'static str,
    ) -> Self {
        Self { rule, level, signature: signature.into(), message, excerpt: Vec::new(), fix }
    }
}
