//! The built-in server, with switchable defects and near misses. It shares no protocol code with
//! the client side, so that one mistake cannot be made on both.

mod catalogue;
pub mod client;
mod combination;
mod conversation;
mod ending;
mod frames;
mod helper;
mod host;
mod life;
mod methods;
mod notes;
mod options;
mod outbox;
mod server;
mod startup;
mod state;

pub use catalogue::{STATE_VARIABLE, Specimen, catalogue};

use options::{Invocation, Options};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

/// No process of the specimen lives longer, so that a defect cannot litter the machine.
const LIFETIME: Duration = Duration::from_secs(110);

/// `halfclose specimen ARGS…`
pub fn main(args: &[String]) -> ExitCode {
    match Invocation::parse(args) {
        Ok(Invocation::Serve(options)) => serve(options),
        Ok(Invocation::Help(role)) => helper::play(role),
        Ok(Invocation::List) => print(&catalogue::as_json()),
        Ok(Invocation::Ingredients) => print(&combination::ingredient_table()),
        Err(error) => error.exit(),
    }
}

fn serve(options: Options) -> ExitCode {
    let Err(error) = startup::run(options);
    log(&format!("error: {error}"));
    ExitCode::FAILURE
}

fn print(text: &str) -> ExitCode {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    }
}

/// Says whether stderr took it. `eprintln!` would panic instead.
fn log(text: &str) -> bool {
    io::stderr().write_all(format!("{text}\n").as_bytes()).is_ok()
}

fn end_after_lifetime() {
    const TIMED_OUT: i32 = 124;
    std::thread::spawn(|| {
        std::thread::sleep(LIFETIME);
        std::process::exit(TIMED_OUT)
    });
}
