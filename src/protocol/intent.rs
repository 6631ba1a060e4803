//! What a host's message means for the end of the conversation, where the protocol has not been named.

use crate::model::Framing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// A request that stays open until the host goes.
    Subscribe,
    Cancel,
    Shutdown,
    Exit,
    Other,
}

impl Intent {
    /// `shutdown` and `exit` are ordinary words, so they count only in LSP's framing.
    pub fn of(method: &str, framing: Option<Framing>) -> Self {
        let may_be_lsp = framing == Some(super::lsp::FACTS.framing);
        match method {
            "subscriptions/listen" => Self::Subscribe,
            "notifications/cancelled" | "$/cancelRequest" | "$/cancel_request" => Self::Cancel,
            "shutdown" if may_be_lsp => Self::Shutdown,
            "exit" if may_be_lsp => Self::Exit,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{ProtocolAdapter, RequestCatalog, exit, mcp, shutdown};
    use super::*;
    use crate::model::{Call, Id, Protocol};

    #[test]
    fn it_knows_the_messages_that_the_adapters_send() {
        let intent = |call: Call, framing| Intent::of(&call.method, Some(framing));
        for protocol in Protocol::RECOGNISABLE {
            let cancellation = RequestCatalog::opening(protocol).adapter().cancellation(&Id::Number(1)).unwrap();
            assert_eq!(intent(cancellation, protocol.facts().framing), Intent::Cancel);
        }
        let subscription = mcp::Modern { revision: String::new() }.subscription().unwrap();
        assert_eq!(intent(subscription, Framing::Lines), Intent::Subscribe);
        assert_eq!([shutdown(), exit()].map(|call| intent(call, Framing::Headers)), [Intent::Shutdown, Intent::Exit]);
        assert_eq!(intent(exit(), Framing::Lines), Intent::Other);
    }
}
