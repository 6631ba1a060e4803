//! But for its faults, `cancel-nothing` and `out-of-turn`, a scenario does only what its protocol lets a client do.

use crate::model::{
    Endpoint, Force, Framing, HandshakeMode, Protocol, RequestKind, Scenario, Scope, Step, Stream, When, WriteStyle,
};

const MAX_COUNT: u16 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Illegal {
    /// The index of the step at fault; `None` when the wiring is.
    pub step: Option<usize>,
    pub cause: &'static str,
}

pub fn check_legal(scenario: &Scenario, protocol: Protocol) -> Result<(), Illegal> {
    require(scenario.stdout != Endpoint::Null, "stdout cannot be \"null\": the replies would be lost")
        .map_err(|cause| Illegal { step: None, cause })?;
    let mut client = Client::new(scenario, protocol);
    let mut steps = scenario.steps.iter().enumerate();
    steps.try_for_each(|(index, step)| client.take(*step).map_err(|cause| Illegal { step: Some(index), cause }))
}

type Allowed = Result<(), &'static str>;

fn require(condition: bool, otherwise: &'static str) -> Allowed {
    if condition { Ok(()) } else { Err(otherwise) }
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Open,
    Stalled,
    Closed,
}

/// How far the conversation has come.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Silent,
    Greeting,
    Talking,
    CutShort,
    ShuttingDown,
    Exited,
}

struct Client<'a> {
    scenario: &'a Scenario,
    protocol: Protocol,
    started: bool,
    restarted: bool,
    has_had_a_second_copy: bool,
    has_a_second_copy: bool,
    host_alive: bool,
    stage: Stage,
    flows: [Flow; 3],
    /// Whether the steps just taken only wrote, and if so whether a pipe holds what they wrote.
    last_writes_fit: Option<bool>,
}

impl<'a> Client<'a> {
    fn new(scenario: &'a Scenario, protocol: Protocol) -> Self {
        Self {
            scenario,
            protocol,
            started: !scenario.steps.contains(&Step::Start {}),
            restarted: false,
            has_had_a_second_copy: false,
            has_a_second_copy: false,
            host_alive: true,
            stage: Stage::Silent,
            flows: [Flow::Open; 3],
            last_writes_fit: None,
        }
    }

    fn flow(&self, stream: Stream) -> Flow {
        self.flows[stream as usize]
    }

    fn take(&mut self, step: Step) -> Allowed {
        require(
            !std::mem::replace(&mut self.restarted, step == Step::Restart {}),
            "`restart` has to be the last step",
        )?;
        self.order(step.when())?;
        if step.writes() {
            self.may_write()?;
        }
        let fits = !matches!(step, Step::Request { kind: RequestKind::Padded, .. });
        self.last_writes_fit = step.only_writes().then(|| fits && self.last_writes_fit != Some(false));
        match step {
            Step::Start {} => require(!std::mem::replace(&mut self.started, true), "the server is already started"),
            Step::Handshake { mode } => self.handshake(mode),
            Step::Request { kind, count, write, .. } => self.request(kind, count, write),
            Step::Notify {} | Step::Cancel { .. } | Step::CancelNothing {} | Step::BadFrame {} => self.may_talk(),
            Step::OutOfTurn {} => self.out_of_turn(),
            Step::SecondCopy {} => self.second_copy(),
            Step::SecondCopyEnds { .. } => require(
                std::mem::take(&mut self.has_a_second_copy),
                "`second-copy-ends` comes once, after `second-copy`",
            ),
            Step::Rest {} | Step::KillHelper {} | Step::SkipADay {} => {
                require(self.started && self.stage == Stage::Talking, "a `handshake` must come first")
            }
            Step::Overlap {} | Step::Exercise {} | Step::Repeat {} => {
                self.may_talk()?;
                require(
                    self.started && self.flow(Stream::Stdout) == Flow::Open,
                    "this step needs a started server and an open stdout",
                )
            }
            Step::Restart {} => Ok(()),
            Step::Close { stream, .. } => self.turn(stream, Flow::Closed),
            Step::Stall { stream } => self.turn(stream, Flow::Stalled),
            Step::Resume { stream } => self.turn(stream, Flow::Open),
            Step::Signal { .. } => require(self.started, "a signal cannot come before `start`"),
            Step::KillHost { .. } => self.kill_host(),
            Step::KillParent {} => {
                require(self.started, "`kill-parent` cannot come before `start`")?;
                require(std::mem::take(&mut self.host_alive), "the host is already dead")
            }
            Step::Escalate { signal, to, watch, .. } => {
                require(self.started && self.host_alive, "`escalate` needs a started server and a living host")?;
                require(matches!(watch, Scope::Pid | Scope::Group), "`watch` takes \"pid\" or \"group\"")?;
                require(to != Scope::Descendants || signal == Force::Term, "only SIGTERM can go to \"descendants\"")?;
                require(to != Scope::Tree || signal == Force::Kill, "only SIGKILL can go to the \"tree\"")
            }
            Step::TimeOut { .. } => require(self.started, "`time-out` cannot come before `start`"),
            Step::Shutdown {} => self.shutdown(),
            Step::Exit {} => self.exit(),
            Step::Await { until } => require(
                !matches!(until, When::Now | When::Queued),
                "`await` takes any ordering but \"now\" and \"queued\"",
            ),
            Step::Wait { .. } => Ok(()),
        }
    }

    fn order(&self, when: When) -> Allowed {
        require(self.started || when == When::Now, "an ordering cannot come before `start`")?;
        match when {
            When::Now | When::Consumed | When::Answered | When::Idle | When::Spawned => Ok(()),
            When::Writing => require(
                self.scenario.steps.iter().filter(|step| step.when() == When::Writing).count() == 1,
                "only one step can wait for \"writing\"",
            ),
            When::Queued => match self.last_writes_fit {
                Some(fits) => require(fits, "a padded request is larger than the pipe, so it cannot be \"queued\""),
                None => Err("\"queued\" must directly follow a step that writes without waiting"),
            },
            When::Replying => require(self.flow(Stream::Stdout) != Flow::Closed, "\"replying\" needs an open stdout"),
            When::Blocked => require(self.flow(Stream::Stdout) == Flow::Stalled, "\"blocked\" needs a stalled stdout"),
        }
    }

    fn may_write(&self) -> Allowed {
        match self.scenario.stdin {
            Endpoint::Host => {}
            Endpoint::File => require(!self.started, "with stdin = \"file\", every write must come before `start`")?,
            Endpoint::Null => return Err("nothing can be written with stdin = \"null\""),
        }
        require(self.host_alive, "nothing can be written after `kill-host`")?;
        require(self.flow(Stream::Stdin) == Flow::Open, "nothing can be written after stdin is closed")?;
        match self.stage {
            Stage::Greeting => Err("nothing can be written after a handshake that is only begun"),
            Stage::CutShort => Err("nothing can be written after a partial or unterminated request"),
            Stage::Exited => Err("nothing can be written after `exit`"),
            Stage::Silent | Stage::Talking | Stage::ShuttingDown => Ok(()),
        }
    }

    fn may_talk(&self) -> Allowed {
        require(self.stage != Stage::ShuttingDown, "only `exit` can be written after `shutdown`")?;
        require(self.stage == Stage::Talking, "a `handshake` must come first")
    }

    fn handshake(&mut self, mode: HandshakeMode) -> Allowed {
        require(self.stage == Stage::Silent, "there can be only one `handshake`")?;
        self.stage = if mode == HandshakeMode::Begun { Stage::Greeting } else { Stage::Talking };
        match mode {
            HandshakeMode::Full => {
                require(self.started, "a full handshake waits for a reply, so it cannot come before `start`")?;
                require(self.flow(Stream::Stdout) == Flow::Open, "a full handshake needs stdout open and not stalled")
            }
            HandshakeMode::Begun => Ok(()),
            HandshakeMode::Batch => {
                require(self.protocol.facts().has_batch_handshake, "only MCP has a \"batch\" handshake")
            }
        }
    }

    fn request(&mut self, kind: RequestKind, count: u16, write: WriteStyle) -> Allowed {
        require((1..=MAX_COUNT).contains(&count), "`count` must be from 1 to 1000")?;
        self.may_talk()?;
        require(
            self.started || kind != RequestKind::Padded || self.scenario.stdin == Endpoint::File,
            "a padded request is larger than the pipe, so it cannot come before `start`",
        )?;
        require(self.started || write != WriteStyle::Split, "a split write cannot come before `start`")?;
        if matches!(write, WriteStyle::Partial | WriteStyle::Unterminated) {
            self.stage = Stage::CutShort;
        }
        require(
            write != WriteStyle::Unterminated || self.protocol.facts().framing == Framing::Lines,
            "LSP messages end without a newline, so none can be \"unterminated\"",
        )
    }

    fn turn(&mut self, stream: Stream, to: Flow) -> Allowed {
        require(stream != Stream::Stdin || to == Flow::Closed, "only stdout and stderr can be stalled or resumed")?;
        let endpoint = match stream {
            Stream::Stdin => self.scenario.stdin,
            Stream::Stdout => self.scenario.stdout,
            Stream::Stderr => Endpoint::Host,
        };
        require(endpoint == Endpoint::Host, "a stream that is \"file\" or \"null\" cannot be closed or stalled")?;
        require(self.host_alive, "the streams are gone after `kill-host`")?;
        match (std::mem::replace(&mut self.flows[stream as usize], to), to) {
            (Flow::Closed, _) => Err("this stream is already closed"),
            (Flow::Stalled, Flow::Stalled) => Err("this stream is already stalled"),
            (Flow::Open, Flow::Open) => Err("this stream is not stalled"),
            _ => Ok(()),
        }
    }

    fn second_copy(&mut self) -> Allowed {
        let before = self.scenario.steps.iter().take_while(|step| **step != Step::SecondCopy {});
        let is_serving = self.scenario.awaits_handshake() && before.filter_map(Step::fault).next().is_none();
        require(
            is_serving && self.stage == Stage::Talking,
            "`second-copy` comes after a full handshake and before any fault",
        )?;
        self.has_a_second_copy = true;
        require(!std::mem::replace(&mut self.has_had_a_second_copy, true), "there can be only one `second-copy`")
    }

    fn kill_host(&mut self) -> Allowed {
        require(self.started, "`kill-host` cannot come before `start`")?;
        self.flows = [Flow::Closed; 3];
        require(std::mem::take(&mut self.host_alive), "the host is already dead")
    }

    fn shutdown(&mut self) -> Allowed {
        self.may_talk()?;
        self.stage = Stage::ShuttingDown;
        require(self.protocol.facts().has_exit_request, "only LSP has `shutdown`")
    }

    fn out_of_turn(&self) -> Allowed {
        require(self.protocol.facts().has_exit_request, "only LSP has `out-of-turn`")?;
        let has_a_handshake = self.scenario.steps.iter().any(|step| matches!(step, Step::Handshake { .. }));
        require(
            self.stage == Stage::ShuttingDown || !has_a_handshake,
            "`out-of-turn` comes after `shutdown`, or in a scenario without a `handshake`",
        )
    }

    fn exit(&mut self) -> Allowed {
        self.stage = Stage::Exited;
        require(self.protocol.facts().has_exit_request, "only LSP has `exit`")
    }
}
