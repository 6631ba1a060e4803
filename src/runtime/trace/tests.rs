//! The samples are captured output with neutral paths and some repetition cut, except those named
//! `*.written.txt`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::TraceScanner;
use super::summary::without_values;
use crate::model::{Trace, TraceShape};

/// One row for each trace: sample, runtime, shape, signature.
const EXPECTED: &str = r#"
bun-cause                   Bun     Unhandled  TypeError in work
bun-epipe                   Bun     Unhandled  broken pipe
bun-logged                  Bun     Handled    TypeError in work
bun-rejection               Bun     Unhandled  error in work
bun-string                  Bun     Unhandled  thrown value
bun-uncaught                Bun     Unhandled  TypeError in work
deno-cause                  Deno    Unhandled  Error in <anonymous>
deno-epipe                  Deno    Unhandled  broken pipe
deno-logged                 Node    Handled    TypeError in work
deno-string                 Deno    Unhandled  thrown value
deno-timer                  Deno    Unhandled  TypeError in Timeout.work
deno-uncaught               Deno    Unhandled  TypeError in work
dotnet-logged               Dotnet  Handled    System.InvalidOperationException in Server.Work
dotnet-uncaught             Dotnet  Unhandled  System.InvalidOperationException in Server.Work
go-deadlock                 Go      Unhandled  fatal error: all goroutines are asleep - deadlock!
go-epipe                    Go      Unhandled  broken pipe
go-nil                      Go      Unhandled  panic in main.(*S).work
go-panic                    Go      Unhandled  panic in main.main.func1
go-recovered-bare           Go      Handled    panic in main.(*S).work
go-recovered                Go      Handled    panic in main.(*S).work
java-logged                 Java    Handled    java.lang.IllegalStateException in Server.work
java-main                   Java    Unhandled  java.lang.RuntimeException in Server.main
java-thread                 Java    Unhandled  java.lang.IllegalStateException in Server.work
java-vm                     Java    Unhandled  fatal error in the JVM
mcp-1.26.0-broken-stdout    Python  Unhandled  broken pipe
mcp-1.26.0-burst            Python  Ambiguous  anyio.ClosedResourceError in send
mcp-1.26.0-sigint-twice     Python  Unhandled  KeyboardInterrupt
mcp-1.26.0-sigint-twice     Python  Unhandled  Fatal Python error in _enter_buffered_busy
mcp-1.26.0-sigint           Python  Ambiguous  KeyboardInterrupt
mcp-2.4.1-broken-stdout     Python  Ambiguous  broken pipe
mcp-2.4.1-sigint-twice      Python  Unhandled  KeyboardInterrupt
mcp-2.4.1-sigint            Python  Ambiguous  KeyboardInterrupt
native-assert               Native  Unhandled  assertion `n==0` in main.cc
native-double-free          Native  Unhandled  free(): double free detected in tcache N
native-leak                 Native  Unhandled  LeakSanitizer: detected memory leaks in work
native-overflow             Native  Unhandled  signed integer overflow in main.cc
native-throw                Native  Unhandled  std::runtime_error
native-use-after-free       Native  Unhandled  AddressSanitizer: heap-use-after-free in work
node-aggregate              Node    Unhandled  broken pipe
node-cause                  Node    Unhandled  Error in main
node-code                   Node    Unhandled  Error [ENOENT] in load
node-epipe                  Node    Unhandled  broken pipe
node-heap                   Node    Unhandled  out of memory
node-import                 Node    Unhandled  Error [ERR_MODULE_NOT_FOUND]
node-logged-syntax          Node    Handled    SyntaxError in Object.<anonymous>
node-logged-then-banner     Node    Handled    TypeError in work
node-logged-then-uncaught   Node    Handled    TypeError in work
node-logged-then-uncaught   Node    Unhandled  TypeError in stop
node-logged-uncaught-words  Node    Handled    TypeError in work
node-logged                 Node    Handled    TypeError in work
node-minified               Node    Unhandled  TypeError in work
node-no-frames              Node    Unhandled  Error [ENOENT]
node-object                 Node    Unhandled  thrown value
node-rejection-warn         Node    Unhandled  TypeError in work
node-rejection              Node    Unhandled  UnhandledPromiseRejection [ERR_UNHANDLED_REJECTION]
node-string                 Node    Unhandled  thrown value
node-uncaught               Node    Unhandled  TypeError in work
perl-confess                Perl    LikeAWarning  no such note
perl-method                 Perl    LikeAWarning  Can't call method "…" on an undefined value
php-cause                   Php     Unhandled  LogicException
php-displayed               Php     Unhandled  RuntimeException
php-memory                  Php     Unhandled  Allowed memory size of N bytes exhausted (tried to allocate N bytes)
php-timestamp               Php     Unhandled  RuntimeException
php-uncaught                Php     Unhandled  RuntimeException
python-313-colour           Python  Ambiguous  ValueError in work
python-313-flush            Python  Unhandled  broken pipe
python-313-join             Python  Unhandled  KeyboardInterrupt
python-atexit               Python  Unhandled  ValueError in work
python-callback             Python  Unhandled  ValueError in work
python-chain                Python  Ambiguous  RuntimeError in main
python-fatal                Python  Unhandled  Fatal Python error in _enter_buffered_busy
python-finaliser            Python  Unhandled  ValueError in __del__
python-flush                Python  Unhandled  broken pipe
python-group-chain          Python  Ambiguous  RuntimeError in <module>
python-group                Python  Ambiguous  OSError in b
python-info-then-uncaught   Python  Ambiguous  ValueError in work
python-join                 Python  Unhandled  KeyboardInterrupt
python-logged-module        Python  Handled    ValueError in work
python-logged-rich-plain    Python  Handled    ValueError in work
python-logged-rich          Python  Handled    ValueError in work
python-logged               Python  Handled    ValueError in work
python-logging-error        Python  Handled    TypeError in getMessage
python-loguru               Python  Handled    ValueError in work
python-pending              Python  Handled    Task was destroyed but it is pending
python-print-exc            Python  Handled    ValueError in work
python-process              Python  Unhandled  ValueError in work
python-rich-group           Python  Ambiguous  ValueError in work
python-rich-locals          Python  Ambiguous  ZeroDivisionError in f
python-rich                 Python  Ambiguous  RuntimeError in <module>
python-segfault             Python  Unhandled  Fatal Python error: Segmentation fault
python-syntax               Python  Ambiguous  SyntaxError
python-task-rich            Python  Unhandled  ValueError in work
python-task                 Python  Unhandled  ValueError in work
python-thread               Python  Unhandled  ValueError in work
python-typer                Python  Ambiguous  ValueError in work
python-uncaught             Python  Ambiguous  ValueError in work
ruby-epipe                  Ruby    Ambiguous  broken pipe
ruby-interrupt              Ruby    Ambiguous  Interrupt
ruby-logged                 Ruby    Handled    ArgumentError in Object#work
ruby-thread                 Ruby    Unhandled  ArgumentError in Object#work
ruby-uncaught               Ruby    Ambiguous  RuntimeError in <main>
rust-double                 Rust    Unhandled  first in main.rs
rust-double                 Rust    Unhandled  in drop in main.rs
rust-epipe                  Rust    Unhandled  broken pipe
rust-overflow               Rust    Unhandled  fatal runtime error: stack overflow
rust-panic                  Rust    Unhandled  request N for "…" failed in main.rs
rust-thread                 Rust    Unhandled  called `Result::unwrap()` on an `Err` value: ParseIntError { kind: InvalidDigit } in main.rs

# Nothing must be found in these.
benign.written
mcp-1.26.0-garbage
node-warnings
php-logged
php-warning
python-warnings
rust-error
"#;

fn samples_directory() -> PathBuf {
    Path::new(file!()).with_file_name("samples")
}

fn sample(name: &str) -> String {
    fs::read_to_string(samples_directory().join(format!("{name}.txt"))).unwrap()
}

fn sample_names() -> Vec<String> {
    let entries = fs::read_dir(samples_directory()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.map(|name| name.replace(".txt", "")).collect();
    names.sort();
    names
}

/// Line `n` is read after `n` milliseconds.
fn scan_timed<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<(Duration, Trace)> {
    let mut scanner = TraceScanner::default();
    let mut found = Vec::new();
    for (number, line) in (0..).zip(lines) {
        found.extend(scanner.line(Duration::from_millis(number), line));
    }
    found.extend(scanner.finish());
    found
}

fn scan(text: &str) -> Vec<Trace> {
    scan_timed(text.lines()).into_iter().map(|(_, trace)| trace).collect()
}

fn only_trace(text: &str) -> Trace {
    let [trace] = scan(text).try_into().unwrap();
    trace
}

fn verdicts(text: &str) -> Vec<String> {
    let verdict = |t: &Trace| format!("{:?} {:?} {}", t.runtime, t.shape, t.signature);
    scan(text).iter().map(verdict).collect()
}

fn expected(name: &str) -> Vec<String> {
    let rows: Vec<_> = EXPECTED
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter(|words| words.first() == Some(&name))
        .map(|words| words[1..].join(" "))
        .collect();
    assert!(!rows.is_empty(), "{name} is not in the table");
    rows.into_iter().filter(|row| !row.is_empty()).collect()
}

fn first_lines(name: &str, count: usize) -> String {
    sample(name).split_inclusive('\n').take(count).collect()
}

#[test]
fn samples_give_the_expected_traces() {
    for name in sample_names() {
        assert_eq!(verdicts(&sample(&name)), expected(&name), "{name}");
    }
}

#[test]
fn carriage_returns_and_colours_change_nothing() {
    for name in sample_names() {
        let text = sample(&name);
        let decorated: String = text.lines().map(|l| format!("\x1b[31m{l}\x1b[0m\r\r\n")).collect();
        assert_eq!(scan(&decorated), scan(&text), "{name}");
    }
}

#[test]
fn earlier_output_does_not_change_a_verdict() {
    let samples: Vec<_> = sample_names().iter().map(|name| (name.clone(), sample(name), expected(name))).collect();
    // What a server can print and still carry on.
    let survived = samples.iter().filter(|(_, _, rows)| rows.iter().all(|row| row.contains(" Handled ")));
    for (first, before, earlier) in survived {
        for (second, after, later) in &samples {
            let text = format!("{before}INFO serving\n{after}");
            assert_eq!(verdicts(&text), [&earlier[..], later].concat(), "{first}, {second}");
        }
    }
}

#[test]
fn a_cut_never_turns_harmless_output_into_a_crash() {
    for name in sample_names() {
        let crashed = |text: &str| scan(text).iter().any(|t| t.shape == TraceShape::Unhandled);
        let text = sample(&name);
        if crashed(&text) {
            continue;
        }
        for (end, _) in text.match_indices('\n') {
            assert!(!crashed(&text[..end]), "{name} cut at byte {end}");
        }
    }
}

#[test]
fn a_trace_cut_short_is_reported_once_its_shape_is_certain() {
    for (name, lines, shape) in [
        ("python-thread", 1, TraceShape::Unhandled),
        ("python-task", 2, TraceShape::Unhandled),
        ("python-group", 3, TraceShape::Ambiguous),
        ("node-epipe", 5, TraceShape::Unhandled),
        ("node-uncaught", 6, TraceShape::Handled),
        ("rust-panic", 2, TraceShape::Unhandled),
        ("go-nil", 5, TraceShape::Unhandled),
        ("java-main", 1, TraceShape::Unhandled),
    ] {
        assert_eq!(only_trace(&first_lines(name, lines)).shape, shape, "{name}");
    }
}

#[test]
fn a_traceback_cut_before_its_error_has_one_signature_wherever_the_cut_falls() {
    for lines in [3, 4, 5] {
        assert_eq!(only_trace(&first_lines("python-group", lines)).signature, Trace::CUT_SHORT, "{lines} lines");
    }
}

#[test]
fn a_trace_has_the_time_of_its_first_line() {
    for name in [
        "python-chain",
        "python-task",
        "python-syntax",
        "node-uncaught",
        "node-logged",
        "bun-uncaught",
        "go-nil",
        "java-logged",
        "ruby-thread",
    ] {
        let text = format!("starting\nready\n{}", sample(name));
        assert_eq!(scan_timed(text.lines())[0].0, Duration::from_millis(2), "{name}");
    }
}

#[test]
fn another_threads_record_does_not_split_a_traceback() {
    let text = sample("python-uncaught").replace("    work()\n", "    work()\nINFO: still here\n");
    assert_eq!(verdicts(&text), expected("python-uncaught"));
}

#[test]
fn a_programs_own_words_do_not_make_a_traceback_unhandled() {
    for words in ["Process failed:", "Exception in thread worker:", "Exception ignored in handler:"] {
        let text = format!("{words}\n{}", sample("python-print-exc"));
        assert_eq!(only_trace(&text).shape, TraceShape::Handled, "{words}");
    }
}

#[test]
fn a_named_thread_is_known_by_its_frames() {
    let text = sample("python-thread").replace("Thread-1 (work)", "reader");
    assert_eq!(verdicts(&text), expected("python-thread"));
}

#[test]
fn the_order_of_group_members_does_not_matter() {
    let group = |first: &str, second: &str| {
        let rule = "----------------";
        let head = first_lines("python-group", 3);
        only_trace(&format!(
            "{head}  | ExceptionGroup: all (2 sub-exceptions)\n  +-+{rule} 1 {rule}\n    | {first}\n    +{rule} 2 {rule}\n    | {second}\n"
        ))
    };
    assert_eq!(group("KeyError: 1", "OSError"), group("OSError", "KeyError: 1"));
    assert_eq!(group("AError", "BrokenPipeError").signature, "broken pipe");
    assert_eq!(group("BrokenPipeError", "KeyboardInterrupt").signature, "KeyboardInterrupt");
}

#[test]
fn a_groups_excerpt_shows_the_leaf_without_the_gutter() {
    let trace = only_trace(&sample("python-group"));
    assert_eq!(trace.headline, "OSError: b");
    assert_eq!(
        trace.excerpt,
        ["  File \"/app/server.py\", line 5, in b", "    except KeyError: raise OSError(\"b\")", "OSError: b"]
    );
}

#[test]
fn headlines_and_excerpts_are_short() {
    for name in sample_names() {
        for trace in scan(&sample(&name).replace("bad value", &"é".repeat(900))) {
            assert!((1..=6).contains(&trace.excerpt.len()), "{name}");
            for text in trace.excerpt.iter().chain([&trace.headline, &trace.signature]) {
                assert!((1..=200).contains(&text.chars().count()), "{name}: {text}");
            }
        }
    }
}

#[test]
fn values_are_left_out_of_signatures() {
    assert_eq!(
        without_values(r#"can't open "a \" b" or 'c' in /srv/x at 0x7f3a after 1.5s"#),
        r#"can't open "…" or '…' in PATH at N after N"#
    );
}

#[test]
fn an_older_rust_panic_has_the_same_signature() {
    let text = "thread 'main' panicked at 'request 4 for \"x\" failed', src/main.rs:9:1";
    assert_eq!(verdicts(text), expected("rust-panic"));
}

#[test]
fn jumbled_and_cut_lines_do_not_panic() {
    let all: String = sample_names().iter().map(|name| sample(name)).collect();
    let lines: Vec<_> = all.lines().collect();
    for stride in [1, 2, 3, 7, 101] {
        for width in [1, 3, 12, 40, usize::MAX] {
            let cut = |line: &&'_ str| line.chars().take(width).collect::<String>();
            let jumbled: Vec<_> = lines.iter().step_by(stride).map(cut).collect();
            scan_timed(jumbled.iter().map(String::as_str));
        }
    }
}
