use super::coverage::{self, Moment};
use super::shrink::signals_blindly;
use super::*;
use crate::model::*;
use clap::ValueEnum;
use itertools::{Itertools, izip};
use std::collections::BTreeSet;

const MCP: Palette = Palette { protocol: Protocol::Mcp, slow: true, restarts: false, platform: Platform::Linux };
const LSP: Palette = Palette { protocol: Protocol::Lsp, ..MCP };
const EOF: Step = close(Stream::Stdin, When::Now);
const SIGTERM: Step = Step::Signal { signal: Signal::Term, to: Target::Pid, when: When::Now };
const KILL_HOST: Step = Step::KillHost { first: NoticedFirst::Streams, keep_stderr: false, when: When::Now };

const fn close(stream: Stream, when: When) -> Step {
    Step::Close { stream, when }
}

fn palettes() -> impl Iterator<Item = Palette> {
    Protocol::value_variants()
        .iter()
        .flat_map(|&protocol| [false, true].map(|slow| Palette { protocol, slow, restarts: slow, ..MCP }))
}

fn runs(palette: Palette, count: u64) -> impl Iterator<Item = Scenario> {
    (0..count).map(move |index| scenario(7, index, palette))
}

#[test]
fn what_no_client_may_do_is_refused_at_its_step() {
    let (hello, start, cheap) = (Step::HANDSHAKE, Step::Start {}, Step::request(RequestKind::Cheap));
    let [begun, batch] = [HandshakeMode::Begun, HandshakeMode::Batch].map(|mode| Step::Handshake { mode });
    let written = |write| Step::Request { kind: RequestKind::Cheap, count: 1, id: IdStyle::Number, write };
    let (padded, stall) = (Step::request(RequestKind::Padded), Step::Stall { stream: Stream::Stdout });
    let no_stdout = close(Stream::Stdout, When::Now);
    let table: &[(Palette, &[Step], usize, &str)] = &[
        (MCP, &[hello, EOF, cheap], 2, "stdin is closed"),
        (MCP, &[hello, KILL_HOST, cheap], 2, "after `kill-host`"),
        (MCP, &[KILL_HOST, EOF], 1, "after `kill-host`"),
        (MCP, &[KILL_HOST, KILL_HOST], 1, "already dead"),
        (MCP, &[hello, written(WriteStyle::Partial), cheap], 2, "after a partial"),
        (MCP, &[hello, written(WriteStyle::Unterminated), Step::Notify {}], 2, "after a partial"),
        (MCP, &[hello, Step::Restart {}, cheap], 2, "the last step"),
        (MCP, &[hello, no_stdout, Step::SecondCopy {}], 2, "before any fault"),
        (MCP, &[hello, Step::SecondCopy {}, Step::SecondCopy {}], 2, "only one"),
        (MCP, &[Step::BadFrame {}], 0, "must come first"),
        (MCP, &[cheap], 0, "must come first"),
        (MCP, &[begun, cheap], 1, "only begun"),
        (MCP, &[hello, hello], 1, "only one"),
        (MCP, &[hello, start], 0, "before `start`"),
        (MCP, &[start, start], 1, "already started"),
        (MCP, &[stall, hello], 1, "not stalled"),
        (MCP, &[no_stdout, hello], 1, "stdout open"),
        (MCP, &[SIGTERM, start], 0, "a signal cannot"),
        (MCP, &[KILL_HOST, start], 0, "before `start`"),
        (MCP, &[batch, EOF.with_when(When::Consumed), start], 1, "an ordering cannot"),
        (MCP, &[batch, padded, start], 1, "larger than the pipe"),
        (MCP, &[batch, written(WriteStyle::Split), start], 1, "a split write"),
        (MCP, &[Step::Stall { stream: Stream::Stdin }], 0, "only stdout and stderr"),
        (MCP, &[Step::Resume { stream: Stream::Stdout }], 0, "not stalled"),
        (MCP, &[stall, stall], 1, "already stalled"),
        (MCP, &[EOF, EOF], 1, "already closed"),
        (MCP, &[hello, EOF.with_when(When::Queued)], 1, "directly follow"),
        (MCP, &[hello, padded, cheap, EOF.with_when(When::Queued)], 3, "larger than the pipe"),
        (MCP, &[hello, EOF.with_when(When::Blocked)], 1, "a stalled stdout"),
        (MCP, &[hello, no_stdout, EOF.with_when(When::Replying)], 2, "an open stdout"),
        (MCP, &[Step::Await { until: When::Now }], 0, "`await` takes"),
        (MCP, &[hello, Step::Shutdown {}], 1, "only LSP"),
        (LSP, &[batch], 0, "only MCP"),
        (LSP, &[hello, written(WriteStyle::Unterminated)], 1, "LSP messages"),
        (LSP, &[hello, Step::Shutdown {}, cheap], 2, "only `exit`"),
        (LSP, &[hello, Step::OutOfTurn {}], 1, "after `shutdown`"),
        (LSP, &[Step::OutOfTurn {}, hello], 0, "without a `handshake`"),
        (MCP, &[Step::OutOfTurn {}], 0, "only LSP"),
        (LSP, &[hello, Step::Exit {}, Step::Exit {}], 2, "after `exit`"),
    ];
    for (palette, steps, index, cause) in table {
        let illegal = check_legal(&Scenario::of(*steps), palette.protocol).expect_err(cause);
        assert!(illegal.step == Some(*index) && illegal.cause.contains(cause), "{steps:?} gave {illegal:?}");
    }
    let redirected = |stdin, stdout, steps: &[Step]| {
        check_legal(&Scenario { stdin, stdout, ..Scenario::of(steps) }, Protocol::Mcp).map_err(|illegal| illegal.step)
    };
    assert_eq!(redirected(Endpoint::File, Endpoint::File, &[batch, padded, start]), Ok(()));
    assert_eq!(redirected(Endpoint::File, Endpoint::Host, &[batch, start, cheap]), Err(Some(2)));
    assert_eq!(redirected(Endpoint::Null, Endpoint::Host, &[begun, start]), Err(Some(0)));
    assert_eq!(redirected(Endpoint::Host, Endpoint::File, &[stall]), Err(Some(0)));
}

#[test]
fn every_run_is_legal_fair_and_ends_the_server() {
    for palette in palettes() {
        for run in runs(palette, 1000) {
            assert_eq!(check_legal(&run, palette.protocol), Ok(()), "{run:?}");
            assert!(run.steps.iter().filter_map(Step::fault).any(|fault| fault.ends_the_server()), "{run:?}");
            assert!(palette.slow || !run.sends(RequestKind::Slow), "{run:?}");
            assert!(!signals_blindly(&run), "{run:?}");
            let after_stall = run.steps.iter().copied().skip_while(|step| !matches!(step, Step::Stall { .. }));
            assert!(!Scenario::of(Vec::from_iter(after_stall)).sends(RequestKind::Padded), "{run:?}");
        }
    }
}

#[test]
fn runs_restart_and_kill_only_where_each_has_its_own_state() {
    let count = |palette, fits: &dyn Fn(&Scenario) -> bool| runs(palette, 1000).filter(|run| fits(run)).count();
    let has = |fault| move |run: &Scenario| run.faults().contains(&fault);
    let isolated = Palette { restarts: true, ..MCP };
    assert_eq!(count(MCP, &Scenario::restarts) + count(MCP, &has(Fault::Sigkill)), 0);
    assert!(count(isolated, &Scenario::restarts) > 100 && count(isolated, &has(Fault::Sigkill)) > 10);
    assert!(count(MCP, &has(Fault::BadFrame)) > 20);
}

#[test]
fn runs_are_mostly_short_and_seldom_idle() {
    let runs: Vec<Scenario> = runs(MCP, 1000).collect();
    let short = runs.iter().filter(|run| run.steps.len() < 10).count();
    let idle = runs.iter().filter(|run| run.steps.contains(&Step::Wait { pause: Pause::Fixed(IDLE_TIME) })).count();
    assert!(short > 600 && (125..200).contains(&idle), "{short} short, {idle} idle");
}

#[test]
fn a_broken_stdout_usually_meets_a_request_and_often_no_other_fault() {
    let no_stdout = |step: &Step| step.fault() == Some(Fault::BrokenStdout);
    let broken: Vec<Scenario> = runs(MCP, 1000).filter(|run| run.steps.iter().any(no_stdout)).collect();
    let asks = |step: &Step| matches!(step, Step::Request { write: WriteStyle::Whole | WriteStyle::Split, .. });
    let asked = broken.iter().filter(|run| run.steps.iter().skip_while(|step| !no_stdout(step)).any(asks));
    let (asked, all) = (Vec::from_iter(asked), broken.len());
    let undisturbed =
        |run: &Scenario| run.faults().iter().all(|fault| *fault == Fault::Eof || fault.breaks_an_output());
    let alone = asked.iter().filter(|run| undisturbed(run)).count();
    assert!(asked.len() > all / 2 && alone > all / 6, "{} and {alone} of {all}", asked.len());
}

#[test]
fn runs_reach_exactly_the_possible_pairs() {
    for palette in palettes() {
        let (mut coverage, mut reached) = (Coverage::new(palette), BTreeSet::new());
        assert_eq!(coverage.covered().pairs, 0);
        for run in runs(palette, 1500) {
            coverage.add(&run);
            reached.extend(coverage::pairs(&run));
        }
        let possible = coverage::possible_pairs(palette);
        assert_eq!(Vec::from_iter(reached.symmetric_difference(&possible)), [] as [&coverage::Pair; 0], "{palette:?}");
        assert_eq!(coverage.covered(), Covered { pairs: possible.len(), possible: possible.len() });
    }
}

/// The values that a scenario takes in each dimension.
fn ingredients(run: &Scenario) -> Vec<String> {
    let mut all = BTreeSet::from([run.stdio.to_string(), format!("capabilities {:?}", run.capabilities)]);
    all.extend(coverage::traffic(run).iter().map(|traffic| format!("{traffic:?}")));
    for (fault, moments) in coverage::landings(run) {
        all.insert(fault.to_string());
        all.extend(moments.iter().map(|moment: &Moment| format!("{moment:?}")));
    }
    for (index, step) in run.steps.iter().enumerate() {
        let follows = |test: &dyn Fn(Fault) -> bool| run.steps[..index].iter().filter_map(Step::fault).any(test);
        let signal = step.fault().is_some_and(|fault| fault.is_signal());
        let flags = [
            ("stall", matches!(step, Step::Stall { .. })),
            ("unterminated", matches!(step, Step::Request { write: WriteStyle::Unterminated, .. })),
            ("group", matches!(step, Step::Signal { to: Target::Group, .. })),
            ("second signal", signal && follows(&|fault| fault.is_signal())),
            ("signal after EOF", signal && follows(&|fault| fault == Fault::Eof)),
            ("write after break", step.writes() && follows(&|fault| fault.breaks_an_output())),
        ];
        all.extend(flags.iter().filter(|(_, holds)| *holds).map(|(name, _)| name.to_string()));
    }
    all.into_iter().collect()
}

/// The ingredients of both MCP and LSP runs.
const INGREDIENTS: &str = "AfterIdling, BeforeStart, Burst, Cancellation, DuringShutdown, MidFrame, MidHandshake, \
    MidReply, MidRequest, NoRequest, Notification, Request(Cheap), Request(List), Request(Padded), Request(Slow), \
    Request(Unknown), SplitWrite, StringId, broken-stderr, broken-stdout, capabilities Full, capabilities None, eof, \
    group, host-death, pipe, second signal, sighup, sigint, signal after EOF, sigterm, socket, stall, write after break";

/// Whether some run has to have all three. One without traffic rules out too much, so only its pairs are tested.
fn has_to_meet(triple: [&str; 3]) -> bool {
    let ruled_out: [&[&str]; 5] = [
        &["pipe", "socket"],
        &["capabilities Full", "capabilities None"],
        &["MidFrame", "exit-request"],
        &["MidHandshake"],
        &["NoRequest"],
    ];
    !ruled_out.iter().any(|names| names.iter().all(|name| triple.contains(name)))
}

#[test]
fn any_three_ingredients_soon_meet() {
    const RUNS: usize = 3000;
    for (palette, its_own) in [(MCP, "unterminated"), (LSP, "exit-request")] {
        let names: Vec<&str> = INGREDIENTS.split(", ").chain([its_own]).collect();
        // For each ingredient, a bit for each run that has it.
        let mut runs_with = vec![[0_u64; RUNS.div_ceil(64)]; names.len()];
        for (index, run) in runs(palette, RUNS as u64).enumerate() {
            for name in ingredients(&run) {
                runs_with[names.iter().position(|known| *known == name).expect(&name)][index / 64] |= 1 << (index % 64);
            }
        }
        assert!(runs_with.iter().all(|runs| runs.iter().any(|bits| *bits != 0)), "{palette:?} lacks an ingredient");
        let mut rates = Vec::new();
        for (a, b, c) in (0..names.len()).tuple_combinations() {
            let shared = izip!(&runs_with[a], &runs_with[b], &runs_with[c]).map(|(a, b, c)| (a & b & c).count_ones());
            let (hits, triple) = (shared.sum::<u32>(), [a, b, c].map(|index| names[index]));
            assert!(hits > 0 || !has_to_meet(triple), "{triple:?} never meet in {palette:?}");
            rates.extend((hits > 0).then_some(f64::from(hits) / RUNS as f64));
        }
        let common = rates.iter().filter(|rate| **rate >= 0.01).count() as f64 / rates.len() as f64;
        let met_in_500 = rates.iter().map(|rate| 1.0 - (1.0 - rate).powi(500)).sum::<f64>() / rates.len() as f64;
        assert!(common > 0.95 && met_in_500 > 0.99, "{palette:?}: {common:.3} common, {met_in_500:.4} met in 500 runs");
    }
}

/// Falls with every move of `simpler`.
fn complexity(scenario: &Scenario) -> (usize, u128) {
    let flags = |flags: &[bool]| flags.iter().filter(|flag| **flag).count() as u128;
    let of_step = |step: &Step| {
        flags(&[step.when() != When::Now])
            + match *step {
                Step::Handshake { mode } => flags(&[mode != HandshakeMode::Full]),
                Step::Request { kind, count, id, write } => {
                    u128::from(count) + flags(&[kind != RequestKind::Cheap, !is_default(&id), !is_default(&write)])
                }
                Step::Signal { to, .. } => flags(&[to != Target::Pid]),
                Step::KillHost { first, .. } => flags(&[first != NoticedFirst::Streams]),
                Step::Wait { pause: Pause::Fixed(time) } => 2 + time.as_nanos(),
                Step::Wait { pause: Pause::PercentOfExit(share) | Pause::PercentOfService(share) } => {
                    2 + u128::from(share)
                }
                _ => 0,
            }
    };
    let wiring = flags(&[scenario.stdio != Stdio::Pipe, scenario.capabilities != Capabilities::None]);
    (scenario.steps.len(), wiring + scenario.steps.iter().map(of_step).sum::<u128>())
}

#[test]
fn every_move_is_legal_and_strictly_simpler() {
    for palette in palettes() {
        for run in runs(palette, 150) {
            for candidate in simpler(&run, palette.protocol) {
                assert_eq!(check_legal(&candidate, palette.protocol), Ok(()));
                assert!(!signals_blindly(&candidate), "{candidate:?}");
                assert!(complexity(&candidate) < complexity(&run), "{run:?} became {candidate:?}");
            }
        }
    }
}

#[test]
fn shrinking_keeps_only_what_a_bug_needs() {
    let needs = ["socket", "StringId", "sigterm"].map(String::from);
    let fails = |run: &Scenario| needs.iter().all(|need| ingredients(run).contains(need));
    let request = Step::Request { kind: RequestKind::Cheap, count: 1, id: IdStyle::String, write: WriteStyle::Whole };
    let smallest = Scenario { stdio: Stdio::Socket, ..Scenario::of([Step::HANDSHAKE, request, SIGTERM]) };
    let failing: Vec<Scenario> = runs(MCP, 500).filter(fails).collect();
    assert!(failing.len() > 10);
    for run in failing {
        let path = std::iter::successors(Some(run), |run| simpler(run, Protocol::Mcp).into_iter().find(fails));
        assert_eq!(path.last().as_ref(), Some(&smallest));
    }
}

/// A change here changes what every `check` runs, and what every printed seed means.
#[test]
fn seed_0_gives_the_same_runs_as_before() {
    let line = |palette, index| serde_json::to_string(&scenario(0, index, palette)).unwrap() + "\n";
    let runs: String = [MCP, LSP].iter().flat_map(|palette| (0..4).map(move |index| line(*palette, index))).collect();
    assert!(runs == include_str!("seed-0.jsonl"), "if the change is meant, put this in seed-0.jsonl:\n{runs}");
    assert_ne!(scenario(1, 0, MCP), scenario(0, 0, MCP));
}

#[test]
fn every_run_for_windows_can_happen_there() {
    let palette = Palette { platform: Platform::Windows, restarts: true, ..LSP };
    let runs = Vec::from_iter((0..300).map(|index| scenario(1, index, palette)));
    assert_eq!(runs.iter().find(|run| Platform::Windows.lacks(run).is_some()), None);
    assert!(runs.iter().any(|run| run.faults().contains(&Fault::Sigint)));
}
