//! What a message means for the answers that are owed, where the protocol has not been named.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// A request that stays open until the host goes.
    Subscribe,
    Cancel,
    Other,
}

impl Intent {
    pub fn of(method: &str) -> Self {
        match method {
            "subscriptions/listen" => Self::Subscribe,
            "notifications/cancelled" | "$/cancelRequest" | "$/cancel_request" => Self::Cancel,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ProtocolAdapter, RequestCatalog, mcp};
    use super::*;
    use crate::model::{Id, Protocol};

    #[test]
    fn it_knows_the_messages_that_the_adapters_send() {
        for protocol in Protocol::RECOGNISABLE {
            let cancellation = RequestCatalog::opening(protocol).adapter().cancellation(&Id::Number(1)).unwrap();
            assert_eq!(Intent::of(&cancellation.method), Intent::Cancel);
        }
        let subscription = mcp::Modern { revision: String::new() }.subscription().unwrap();
        assert_eq!(Intent::of(&subscription.method), Intent::Subscribe);
    }
}
