//! `when:A+B+C`: a defect that needs several things to happen to one process, in any order.

use super::host::Host;
use crate::sys::misbehave::{closes_within, is_full};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::str::FromStr;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long the process stays on, once it would leave, to see what else comes.
const LAST_LOOK: Duration = Duration::from_millis(150);
const TICK: Duration = Duration::from_millis(10);
/// A reader that leaves stdout full for this long is stalled and not just busy.
const STALL: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ingredient {
    Socket,
    EofMidHandshake,
    Idle,
    EofMidRequest,
    EofMidFrame,
    StringId,
    Burst,
    Padded,
    Unknown,
    List,
    Slow,
    Notification,
    Cancellation,
    Capabilities,
    SplitWrite,
    Unterminated,
    StdoutClosed,
    StderrClosed,
    StalledReader,
    Sigint,
    Sigterm,
    TwoSignals,
    SignalAfterEof,
    HostDeath,
}

use Ingredient::*;

const INGREDIENTS: [(&str, &str, Ingredient); 24] = [
    ("stdio", "socket", Socket),
    ("moment", "eof-mid-handshake", EofMidHandshake),
    ("moment", "idle", Idle),
    ("moment", "eof-mid-request", EofMidRequest),
    ("moment", "eof-mid-frame", EofMidFrame),
    ("traffic", "string-id", StringId),
    ("traffic", "burst", Burst),
    ("traffic", "padded", Padded),
    ("traffic", "unknown", Unknown),
    ("traffic", "list", List),
    ("traffic", "slow", Slow),
    ("traffic", "notification", Notification),
    ("traffic", "cancellation", Cancellation),
    ("traffic", "capabilities", Capabilities),
    ("traffic", "split-write", SplitWrite),
    ("traffic", "unterminated", Unterminated),
    ("streams", "stdout-closed", StdoutClosed),
    ("streams", "stderr-closed", StderrClosed),
    ("streams", "stalled-reader", StalledReader),
    ("signals", "sigint", Sigint),
    ("signals", "sigterm", Sigterm),
    ("signals", "two-signals", TwoSignals),
    ("signals", "signal-after-eof", SignalAfterEof),
    ("signals", "host-death", HostDeath),
];

pub fn ingredient_table() -> String {
    INGREDIENTS.map(|(dimension, name, _)| format!("{dimension} {name}")).join("\n")
}

impl Ingredient {
    fn can_follow_eof(self) -> bool {
        matches!(
            self,
            StdoutClosed | StderrClosed | StalledReader | Sigint | Sigterm | TwoSignals | SignalAfterEof | HostDeath
        )
    }
}

#[derive(Clone)]
pub struct Recipe(Vec<Ingredient>);

impl FromStr for Recipe {
    type Err = String;

    fn from_str(names: &str) -> Result<Self, String> {
        let ingredient = |wanted| {
            INGREDIENTS.iter().find(|(_, name, _)| *name == wanted).map(|(.., found)| *found).ok_or_else(|| {
                let known = INGREDIENTS.map(|(_, name, _)| name).join(", ");
                format!("no ingredient is named {wanted:?}. The ingredients are: {known}")
            })
        };
        names.split('+').map(ingredient).collect::<Result<_, _>>().map(Self)
    }
}

pub struct Combinations {
    /// What each recipe still lacks.
    missing: Mutex<Vec<Recipe>>,
}

impl Combinations {
    pub fn new(recipes: &[Recipe], one_in_five: bool) -> Self {
        let armed = !one_in_five || RandomState::new().hash_one(()).is_multiple_of(5);
        Self { missing: Mutex::new(if armed { recipes.to_vec() } else { Vec::new() }) }
    }

    pub fn are_armed(&self) -> bool {
        !self.missing.lock().unwrap().is_empty()
    }

    /// Aborts if that completes a recipe, which shows whichever streams are closed.
    pub fn saw(&self, seen: Ingredient) {
        for Recipe(missing) in self.missing.lock().unwrap().iter_mut() {
            missing.retain(|ingredient| *ingredient != seen);
            if missing.is_empty() {
                std::process::abort();
            }
        }
    }

    pub fn saw_if(&self, happened: bool, seen: Ingredient) {
        if happened {
            self.saw(seen);
        }
    }

    /// Keeps looking for the ingredients that no read or signal announces.
    pub fn watch(&self, host: &Host) {
        let mut had_room = Instant::now();
        loop {
            self.saw_if(closes_within(io::stdout(), Duration::ZERO), StdoutClosed);
            self.saw_if(closes_within(io::stderr(), Duration::ZERO), StderrClosed);
            self.saw_if(host.is_dead(), HostDeath);
            match is_full(io::stdout()) {
                true => self.saw_if(had_room.elapsed() >= STALL, StalledReader),
                false => had_room = Instant::now(),
            }
            sleep(TICK);
        }
    }

    /// Without this, the process would be gone before a second fault could reach it.
    pub fn take_a_last_look(&self, after_eof: bool) {
        let can_come = |ingredient: &Ingredient| !after_eof || ingredient.can_follow_eof();
        let worth_it = self.missing.lock().unwrap().iter().any(|Recipe(missing)| missing.iter().all(can_come));
        if worth_it {
            sleep(LAST_LOOK);
        }
    }
}
