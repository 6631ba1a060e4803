//! Has a preload move the server's clocks and timers on by a day, and records how far that got.

use super::orderings::Observers;
use super::scene::find_the_server;
use super::session::Session;
use super::system::System;
use crate::driver::progress::Progress;
use crate::model::{Abandoned, EventKind};
use crate::runtime::clock::Reading;
use std::time::Duration;

/// In charged time. A preload stops by itself well before this, unless a timer's callback never returns.
const LONGEST: Duration = Duration::from_secs(15);

pub fn skip_a_day<S: System>(session: &mut Session<S>, observers: &mut Observers) -> Progress {
    session.look();
    let asked = find_the_server(session).zip(observers.examiner.mailbox()).filter(|(pid, mailbox)| mailbox.ask(*pid));
    let Some((server, mailbox)) = asked else {
        return Err(Abandoned::Unsupported("needs a server that loads halfclose's clock".into()));
    };
    let (limit, read) = (session.charged_at_most() + LONGEST, || Reading::parse(&mailbox.answer(server)?));
    session.record(EventKind::Skipping);
    session.wait(|_| limit, |session| session.is_over() || read().is_some_and(|reading| reading.is_done))?;
    let mut skipped = read().unwrap_or_default().into_skipped_time();
    skipped.timer = skipped.timer.map(|timer| session.recorder().quote_reason(timer));
    session.record(EventKind::Skipped(skipped));
    Ok(())
}
