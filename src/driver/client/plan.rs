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
    /// Set on the real files without consent. A client that stays then gets SIGTERM, and this long before it is killed.
    pub patience: Option<Duration>,
}
