//! Writes the commands that a report offers: the one that shows a finding again, and a check with more work.

use super::save::{command_line, own_command, slow_calls};
use crate::campaign::cause::Cause;
use crate::campaign::request::{Server, Setup, Work};
use crate::model::{Call, Framing, Level, Pause, Protocol};
use crate::protocol::Suggestion;
use crate::wire::redact::quote;
use std::time::Duration;

type Flag = (&'static str, String);

pub fn command(setup: &Setup, cause: &Cause, replay: &str) -> String {
    let configured = setup.server.configured.as_ref();
    let server = configured.map_or(setup.server, |configured| &configured.flags);
    let mut flags = of_the_server(server);
    // Without calls there would be nothing to read.
    flags.retain(|(name, _)| *name != "--read" || !slow_calls(cause).is_empty());
    if setup.settings.fail_on < Level::Convention || cause.violation().level < Level::Convention {
        flags.push(("--fail-on", "advice".into()));
    }
    // On a machine with one core, the default would skip the case.
    flags.extend(cause.example.scenario.starts_a_second_copy().then(|| ("--jobs", "2".into())));
    let mut switches = Vec::from_iter(server.in_place.then_some("--in-place"));
    match setup.work {
        // The file is the user's own, so it may lack what this run was told.
        Work::Replay { case, allowed, .. } => {
            flags.extend(
                server
                    .calls
                    .iter()
                    .skip(server.conversation_calls)
                    .filter(|call| !allowed.contains(call))
                    .map(allowing),
            );
            flags.extend(
                case.replay
                    .as_ref()
                    .is_none_or(|it| it.grace != setup.settings.grace)
                    .then(|| ("--grace", time(setup.settings.grace))),
            );
            flags.extend(
                (configured.is_none() && case.protocols != [server.protocol])
                    .then(|| ("--protocol", server.protocol.to_string())),
            );
            flags.extend(
                server
                    .mcp_version
                    .clone()
                    .filter(|it| case.replay.as_ref().is_none_or(|recorded| recorded.revision != *it))
                    .map(|it| ("--mcp-version", it)),
            );
            switches.extend(server.call_read_only.then_some("--call-read-only"));
            switches.extend((!allowed.is_empty()).then_some("--allow-calls"));
        }
        _ => switches.extend((!slow_calls(cause).is_empty()).then_some("--allow-calls")),
    }
    whole_command(setup, vec![own_command(), "replay".into(), quote(replay)], flags, switches)
}

/// The command that checks the same server with some work.
pub fn check_with(setup: &Setup, Suggestion { call, read }: &Suggestion) -> String {
    let server = setup.server.configured.as_ref().map_or(setup.server, |configured| &configured.flags);
    let protocol = (server.protocol != Protocol::default()).then(|| ("--protocol", server.protocol.to_string()));
    let read = read.iter().map(|read| ("--read", read.name().into()));
    let flags = protocol.into_iter().chain([allowing(call)]).chain(read).chain(of_the_server(server));
    whole_command(setup, vec![own_command(), "check".into()], flags.collect(), Vec::new())
}

fn whole_command(setup: &Setup, mut words: Vec<String>, flags: Vec<Flag>, switches: Vec<&str>) -> String {
    words.extend(flags.into_iter().flat_map(|(name, value)| [name.into(), setup.redactor.shell_word(&value)]));
    words.extend(switches.into_iter().map(String::from));
    words.push(setup.server.configured.as_ref().map_or_else(
        || format!("-- {}", command_line(setup)),
        |it| format!("--config {} --server {}", quote(&it.file.to_string_lossy()), quote(&it.name)),
    ));
    words.join(" ")
}

/// The flags that no replay file holds.
fn of_the_server(server: &Server) -> Vec<Flag> {
    let mut flags = Vec::new();
    if server.protocol.facts().is_user_defined && server.framing != Framing::Lines {
        flags.push(("--framing", server.framing.to_string()));
    }
    flags.extend(server.handshake.iter().map(|call| ("--handshake", spelled(call))));
    flags.extend(server.read.iter().map(|call| ("--read", allowing(call).1)));
    flags.extend(server.conversation.iter().map(|file| ("--conversation", file.to_string_lossy().into())));
    flags.extend(server.env.iter().map(|(name, value)| ("--env", format!("{name}={value}"))));
    flags.extend(server.allow_process.iter().map(|pattern| ("--allow-process", pattern.clone())));
    flags.extend(server.cwd.iter().map(|cwd| ("--cwd", cwd.to_string_lossy().into())));
    flags.extend(server.documents.iter().map(|document| ("--open", document.path.to_string_lossy().into())));
    flags.extend(server.verify.iter().map(|verify| ("--verify", verify.command.clone())));
    flags.extend(server.idle.map(|idle| ("--idle", time(idle))));
    flags.extend(server.startup_timeout.map(|limit| ("--startup-timeout", time(limit))));
    flags
}

fn allowing(call: &Call) -> Flag {
    match (call.tool_name(), &call.params) {
        (Some(tool), Some(params)) if *call == Call::tool(tool, params["arguments"].clone()) => {
            ("--call", format!("{tool}={}", params["arguments"]))
        }
        _ => ("--request", spelled(call)),
    }
}

fn spelled(Call { method, params, .. }: &Call) -> String {
    params.as_ref().map_or(method.clone(), |params| format!("{method}={params}"))
}

fn time(time: Duration) -> String {
    String::from(Pause::Fixed(time)).replace(' ', "")
}
