//! Which requests are still open, in each direction.

use crate::protocol::Intent;
use crate::wire::skim::Envelope;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};

/// Beyond this the oldest is forgotten, so that requests which are never answered cannot fill the memory.
const MOST_OPEN: usize = 4096;

/// The hashes of their ids, oldest first, in a ring of a fixed size. The ids 2 and "2" have the same hash.
pub struct OpenRequests(VecDeque<u64>);

impl Default for OpenRequests {
    fn default() -> Self {
        Self(VecDeque::with_capacity(MOST_OPEN))
    }
}

impl OpenRequests {
    fn open(&mut self, id: &str) {
        if self.0.len() == MOST_OPEN {
            self.0.pop_front();
        }
        self.0.push_back(hash(id));
    }

    /// Says whether it was open.
    fn close(&mut self, id: Option<&str>) -> bool {
        id.and_then(|id| self.0.remove(self.position(id)?)).is_some()
    }

    pub fn has(&self, id: &str) -> bool {
        self.position(id).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn position(&self, id: &str) -> Option<usize> {
        let id = hash(id);
        self.0.iter().position(|open| *open == id)
    }
}

fn hash(id: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(id.as_bytes());
    hasher.finish()
}

#[derive(Default)]
pub struct Conversation {
    /// The host's requests that the server has to answer.
    pub owed: OpenRequests,
    /// The server's requests to the host.
    pub asked: OpenRequests,
    /// How many of the host's requests have been answered.
    pub answers: u64,
}

impl Conversation {
    pub fn hear_the_host(&mut self, envelope: Envelope) {
        let Envelope { id, method, named_id, .. } = envelope;
        let Some(method) = method else {
            self.asked.close(id.as_deref());
            return;
        };
        match (Intent::of(&method), id) {
            (Intent::Cancel, None) => drop(self.owed.close(named_id.as_deref())),
            (Intent::Subscribe, _) | (_, None) => {}
            (_, Some(id)) => self.owed.open(&id),
        }
    }

    pub fn hear_the_server(&mut self, envelope: Envelope) {
        let Envelope { id, method, named_id, .. } = envelope;
        match (method, id) {
            (None, id) => self.answers += u64::from(self.owed.close(id.as_deref())),
            (Some(_), Some(id)) => self.asked.open(&id),
            (Some(method), None) if Intent::of(&method) == Intent::Cancel => {
                self.asked.close(named_id.as_deref());
            }
            (Some(_), None) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::skim::Skimmer;

    /// Each line starts with `>` for the host or `<` for the server. Returns the open ids of both.
    fn open_after(lines: &[&str]) -> [Vec<&'static str>; 2] {
        let mut conversation = Conversation::default();
        for line in lines {
            let mut skimmer = Skimmer::default();
            skimmer.feed(&line.as_bytes()[1..]);
            let envelope = skimmer.finish().remove(0);
            match line.starts_with('>') {
                true => conversation.hear_the_host(envelope),
                false => conversation.hear_the_server(envelope),
            }
        }
        let id_of = |open: &u64| ["1", "2", "3"].into_iter().find(|id| hash(id) == *open).unwrap();
        [conversation.owed, conversation.asked].map(|open| open.0.iter().map(id_of).collect())
    }

    #[test]
    fn a_cancelled_request_and_a_subscription_are_owed_nothing() {
        let open = open_after(&[
            r#">{"id":1,"method":"subscriptions/listen"}"#,
            r#">{"id":2,"method":"tools/call"}"#,
            r#">{"id":3,"method":"tools/call"}"#,
            r#">{"method":"notifications/cancelled","params":{"requestId":2}}"#,
        ]);
        assert_eq!(open, [vec!["3"], vec![]]);
    }

    #[test]
    fn each_side_has_ids_of_its_own() {
        let asks = [r#">{"id":1,"method":"tools/call"}"#, r#"<{"id":1,"method":"roots/list"}"#];
        assert_eq!(open_after(&[asks[0], asks[1], r#">{"id":1,"result":{}}"#]), [vec!["1"], vec![]]);
        assert_eq!(open_after(&[asks[0], asks[1], r#"<{"id":1,"result":{}}"#]), [vec![], vec!["1"]]);
    }

    #[test]
    fn a_number_and_its_text_need_an_answer_each() {
        let lines = [r#">{"id":1,"method":"a"}"#, r#">{"id":"1","method":"a"}"#, r#"<{"id":"1","result":{}}"#];
        assert_eq!(open_after(&lines)[0], ["1"]);
    }

    #[test]
    fn unanswered_requests_take_bounded_room_and_the_newest_stay() {
        let mut open = OpenRequests::default();
        let room = open.0.capacity();
        (0..20_000).for_each(|id| open.open(&id.to_string()));
        assert!(open.0.capacity() == room && open.has("19999") && open.has("16000") && !open.has("0"));
    }
}
