//! What the checker asks of a client's trial.

use crate::driver::spec::Launch;
use crate::model::{Cell, Protocol};
use crate::sys::private_copy::CopyId;
use crate::wire::redact::Redactor;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientPlan {
    /// With `{server}` still in it.
    pub launch: Launch,
    pub protocol: Protocol,
    pub cell: Cell,
    pub grace: Duration,
    pub deadline: Duration,
    pub startup_timeout: Duration,
    pub redactor: Redactor,
    pub copy: Option<CopyId>,
    /// The request at which the server fails. Without one it fails at the first.
    pub failing_method: Option<String>,
}
