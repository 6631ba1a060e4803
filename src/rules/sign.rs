//! How somebody without halfclose can see a violation.

use crate::model::{Resource, Status};

/// What a repro script looks for after it has taken a trial's steps.
#[derive(Clone, Debug, PartialEq)]
pub enum Sign {
    /// The server is still running after its deadline.
    Stays,
    /// A process outlives the server.
    LeavesBehind,
    /// A process outlives both a launcher and the EOF that follows.
    OutlivesEof,
    /// The server has exited, and a request is unanswered.
    LosesReplies,
    /// The server is running, and a request is unanswered.
    Silent,
    ErrorReply(i64),
    /// An output has a line like this one.
    Prints(String),
    EndsWith(Status),
    LeavesEarly,
    StrayOutput,
    OwnRequest,
    /// A message with this method comes. If `is_early`, it comes before the first response.
    Sends {
        method: String,
        is_early: bool,
    },
    /// The last request does not get this error.
    NotRefused(i64),
    /// A response or progress comes for a request that has been cancelled.
    SendsAfterCancel,
    PilesUp(Resource),
    /// A response has the flaw that the violation's signature names.
    FlawedResponse,
    NextCopyFails,
    FirstCopyStops,
    /// A second copy does not serve. If a message is its fault, it also prints a line like this one.
    SecondCopyFails(Option<String>),
    /// The next copy fails the call at this place. `None` stands for the read.
    NextCopyFailsACall(Option<usize>),
    /// One of two copies fails the call at this place, which had worked.
    ACopyFailsACall(Option<usize>),
    /// `--verify` fails, or the next copy's read lacks a value. Both may be asked about the earlier life's data alone.
    VerifyFails {
        only_earlier: bool,
    },
    ReadLacksValues {
        only_earlier: bool,
    },
}
