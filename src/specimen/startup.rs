//! All that a specimen does before its first read.

use super::catalogue::Quirk;
use super::combination::Ingredient;
use super::conversation::Conversation;
use super::helper::{self, Role};
use super::options::Options;
use super::server::Server;
use super::{end_after_lifetime, log};
use crate::sys::misbehave;
use std::convert::Infallible;
use std::time::Duration;
use std::{io, thread};

const ALARMING_WORDS: &str = "\
ERROR: no configuration found, using the defaults
fatal: not a git repository (continuing without one)
panic: disabled by default, see the manual
Traceback printing is on; an unhandled exception or Segmentation fault would be logged here
{\"level\":\"error\",\"stack\":\"Error: write EPIPE\\n    at afterWrite (node:net:1:1)\"}";

const LOGGED_TRACEBACK: &str = "\
ERROR:specimen:could not load the cache, starting without it
Traceback (most recent call last):
  File \"/app/specimen.py\", line 21, in start
    load_cache()
  File \"/app/specimen.py\", line 9, in load_cache
    raise ValueError(\"stale cache\")
ValueError: stale cache";

pub fn run(options: Options) -> io::Result<Infallible> {
    let server: &'static Server = Box::leak(Box::new(Server::new(options)));
    let options = &server.options;
    let _lock = server.claim_state()?;
    // Helpers come first, or they would inherit the blocked signals.
    if options.has(Quirk::LeaksDaemon) {
        misbehave::start_daemon(helper::command(Role::Stay, options)?)?;
    }
    let follower = || helper::command(Role::Follow, options)?.spawn();
    let _follower = options.has(Quirk::HelperFollows).then(follower).transpose()?;
    server.start_the_engine()?;
    if server.handles_signals() {
        misbehave::on_signal(|signal| server.on_signal(signal))?;
    }
    end_after_lifetime();
    thread::Builder::new().name("writer".into()).spawn(|| server.outbox.deliver(|frame| server.write(frame)))?;
    if !options.has(Quirk::NoWatchdog) {
        thread::spawn(|| server.watch_the_host());
    }
    if server.combinations.are_armed() {
        server.combinations.saw_if(misbehave::stdin_is_a_socket(), Ingredient::Socket);
        thread::spawn(|| server.combinations.watch(&server.host));
    }
    if options.has(Quirk::SlowStart) {
        thread::sleep(Duration::from_secs(3));
    }
    if options.has(Quirk::SurvivesPanic) {
        let _ = thread::spawn(|| panic!("a plug-in failed to load")).join();
    }
    if options.has(Quirk::Banner) {
        server.outbox.push("Specimen server running on stdio\n".into());
    }
    if options.has(Quirk::AlarmingWords) {
        log(ALARMING_WORDS);
    }
    if options.has(Quirk::LoggedTraceback) {
        log(LOGGED_TRACEBACK);
    }
    Conversation::new(server).run()
}
