//! The user's calls in one life of a server: the values that they were given, and what became of each.

use crate::driver::recorder::Recorder;
use crate::model::{Call, CallResult, Id, RequestKind};
use crate::protocol::RequestCatalog;
use crate::protocol::placeholders::{Results, unique_value, unique_values_in};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

#[derive(Default)]
pub struct Work {
    pub results: Vec<CallResult>,
    pub read_back: Option<BTreeSet<String>>,
    /// The requests that have no result yet, by their ids.
    pub open: HashMap<Id, OpenCall>,
    /// The latest result of each call, with its place. The newest comes last.
    latest: Vec<(usize, Value)>,
    /// The notifications that have been sent. A second `didOpen` would be a mistake of the client's.
    notified: HashSet<usize>,
}

pub struct OpenCall {
    /// As it was sent, but for what the protocol adds.
    pub call: Call,
    /// How often it has been sent again with the input that the server asked for.
    pub retries: usize,
    result: CallResult,
}

impl Work {
    /// The call or the read at this place, with its placeholders filled in, for a request that will have this id.
    /// `None` if it is not to be sent.
    pub fn prepare(
        &mut self,
        catalog: &RequestCatalog,
        (kind, place): (RequestKind, usize),
        id: Id,
        now: Duration,
    ) -> Option<Call> {
        let written =
            catalog.calls(kind).get(place).filter(|call| !call.is_notification || self.notified.insert(place))?;
        // Random, because trials on real files meet the values of all runs before them.
        let value = unique_value(RandomState::new().hash_one(place));
        let filled = Results { calls: catalog.calls(RequestKind::Slow), latest: &self.latest }.fill_in(written, &value);
        let result = CallResult {
            call: (kind == RequestKind::Slow).then_some(place),
            label: written.label(),
            sent_at: now,
            answered_at: now,
            failure: filled.as_ref().err().map(|reference| format!("no result so far has a value for {reference}")),
            value: written.has_a_unique_value().then_some(value),
        };
        match &filled {
            Ok(call) if call.is_notification => {}
            Ok(call) => drop(self.open.insert(id, OpenCall { call: call.clone(), retries: 0, result })),
            Err(_) => self.results.push(result),
        }
        filled.ok()
    }

    /// `outcome` is the result as JSON text and as a tree, or the error. A tree may be null for its size.
    pub fn settle(
        &mut self,
        OpenCall { result, .. }: OpenCall,
        outcome: Result<(&str, Value), String>,
        recorder: &Recorder,
    ) {
        self.latest.retain(|(place, _)| Some(*place) != result.call);
        let failure = outcome.as_ref().err().map(|failure| recorder.quote(failure));
        match (outcome, result.call) {
            (Ok((_, tree)), Some(place)) => self.latest.push((place, tree)),
            (Ok((text, _)), None) => self.read_back = Some(unique_values_in(text)),
            (Err(_), _) => {}
        }
        self.results.push(CallResult { answered_at: recorder.now(), failure, ..result });
    }
}
