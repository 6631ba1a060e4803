//! Plain JSON-RPC 2.0, which has no handshake and no method that is known to be safe.

use super::{Client, Facts, Introduction, ProtocolAdapter, bare};
use crate::model::{Call, RpcError};
use serde_json::Value;

const REVISION: &str = "2.0";

pub const FACTS: Facts =
    Facts { name: "JSON-RPC", revisions: &[REVISION], is_user_defined: true, has_notifications: false, ..Facts::USUAL };

pub struct Plain {
    pub handshake: Option<Call>,
}

impl ProtocolAdapter for Plain {
    /// The error for an unknown method shows as well as any result that the server is up.
    fn opening(&self, _client: &Client) -> Call {
        self.handshake.clone().unwrap_or_else(|| self.unknown())
    }

    fn introduction(&self, reply: Result<&Value, &RpcError>) -> Option<Introduction> {
        (reply.is_ok() || self.handshake.is_none())
            .then(|| Introduction { revision: REVISION.into(), ..Introduction::default() })
    }

    fn unknown(&self) -> Call {
        bare("halfclose/unknown")
    }

    fn allows_batches(&self) -> bool {
        true
    }
}
