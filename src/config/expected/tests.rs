use super::*;

fn parse(text: &str) -> Result<ExpectedFailures, FileError> {
    ExpectedFailures::parse(Path::new("x.yml"), text)
}

fn entries(list: List, texts: &[&str]) -> Vec<ExpectedFailure> {
    texts.iter().map(|text| parse_entry(list, text).unwrap()).collect()
}

fn changed(text: &str, remove: &[&str], add: &[&str]) -> String {
    change(&parse(text).unwrap(), &entries(List::Server, remove), entries(List::Server, add)).unwrap()
}

fn change(file: &ExpectedFailures, remove: &[ExpectedFailure], add: Vec<ExpectedFailure>) -> Result<String, FileError> {
    let kept = file.expected.entries.iter().filter(|entry| !remove.contains(entry)).cloned();
    file.changed_to(&Expectations { entries: kept.chain(add).collect(), ..file.expected })
}

#[test]
fn the_sample_of_version_2_has_signatures_cases_and_a_release() {
    let file = parse(include_str!("../../../tests/samples/expected-failures-v2.yml")).unwrap();
    assert!(file.warnings.is_empty());
    let Expectations { entries, release } = file.expected;
    assert_eq!(release.to_string(), "0.3.0");
    let admitted = |case| Vec::from_iter(entries.iter().map(|entry| entry.admits(case)));
    assert_eq!(admitted("eof-idle"), [true, false, false, true, false, false]);
    assert_eq!(admitted("subscription-eof"), [true, true, true, true, false, false]);
    let crash = &entries[3];
    assert_eq!((crash.only.as_deref(), crash.platform), (Some("my search"), "linux".parse().ok()));
    assert!(crash.names(&crash.id, "Error: read (errno 4)") && !crash.names(&crash.id, "Error: write"));
}

#[test]
fn any_signature_or_name_of_a_case_survives_the_file() {
    for text in
        ["", "a | b", "x: y # z", "two\nlines\u{85}\u{2028}", "\"'\\", " née, [a] ", "a:\u{a0}b", "\x1b\x7f", "-", "a,"]
    {
        for layout in ["", "server: []\n", "server: [a]\n"] {
            let detail = Detail::new(text, Cases::In([Cases::key(text)].into()));
            let entry = ExpectedFailure { detail: Some(detail), ..entries(List::Server, &["eof:no-crash"]).remove(0) };
            let written = change(&parse(layout).unwrap(), &[], vec![entry]).unwrap();
            let read = parse(&written).unwrap().expected.entries.remove(0);
            assert!(read.names(&read.id, text) && read.admits(text) && !read.admits("other"), "{written}");
        }
    }
}

#[test]
fn a_bar_in_version_1_is_a_part_of_a_name() {
    let file = parse("halfclose-version: 1\nserver:\n  - eof:no-crash@a | b\n").unwrap();
    assert_eq!(file.expected.entries[0].only.as_deref(), Some("a | b"));
}

#[test]
fn detail_is_added_beside_the_comment_of_its_entry() {
    let text = "halfclose-version: 1 # ours\nserver:\n  - 'eof:no-crash' # why\n  - ping\n";
    assert_eq!(
        changed(text, &["eof:no-crash"], &["eof:no-crash | A | in b", "eof:no-crash | C"]),
        "halfclose-version: 2 # ours\nserver:\n  - eof:no-crash | A | in b # why\n  - ping\n  - eof:no-crash | C\n"
    );
}

#[test]
fn the_sample_is_read_without_the_entries_of_the_suite() {
    let file = parse(include_str!("../../../tests/samples/expected-failures-v1.yml")).unwrap();
    let wanted = [
        entries(List::Server, &["eof:answers-before-eof", "sigint:no-crash@search"]),
        entries(List::NeedsCall, &["sigterm:exit-on-signal"]),
        entries(List::Intermittent, &["broken-stdout:no-crash"]),
    ];
    assert_eq!(file.expected.entries, wanted.concat());
    assert!(file.warnings.is_empty());
}

#[test]
fn an_update_changes_only_its_own_lines() {
    let text = "# née\r\nserver: # ours too\r\n- ping # é\r\n- 'eof:no-crash' # gone\r\n# why\r\n- a:b\r\nclient: [x]";
    assert_eq!(
        changed(text, &["eof:no-crash"], &["sigint:no-crash@my server"]),
        "# née\r\nserver: # ours too\r\n- ping # é\r\n# why\r\n- a:b\r\n- sigint:no-crash@my server\r\n\
         client: [x]\r\nhalfclose-version: 2\r\n"
    );
}

#[test]
fn every_layout_stays_a_list_that_the_suite_accepts() {
    let (id, version) = (&["eof:no-crash"][..], "halfclose-version: 2\n");
    for (before, remove, add, after) in [
        ("", &[][..], id, "server:\n  - eof:no-crash\n"),
        ("server:\n", &[], id, "server:\n  - eof:no-crash\n"),
        ("server: [] # none\n", &[], id, "server: # none\n  - eof:no-crash\n"),
        ("server: [ping]\n", &[], id, "server: [\"eof:no-crash\", ping]\n"),
        ("server:\n  - eof:no-crash\n", id, &[], "server: []\n"),
        ("server: [\"eof:no-crash\", a, eof:no-crash]\n", id, &[], "server: [a]\n"),
    ] {
        assert_eq!(changed(&format!("{version}{before}"), remove, add), format!("{version}{after}"));
    }
    assert_eq!(changed("{}", &[], id), "{\"server\": [\"eof:no-crash\"], \"halfclose-version\": 2}\n");
    assert_eq!(changed("---\na: b\n...\n", &[], &[]), format!("---\na: b\n{version}...\n"));
}

#[test]
fn typos_are_pointed_out() {
    for (text, warning) in [
        ("server:\n  - eof:no-crsh\n", "x.yml:2: `eof:no-crsh` excuses nothing: unknown rule `no-crsh`"),
        ("server:\n  - sigquit:no-crash\n", "x.yml:2: `sigquit:no-crash` excuses nothing: unknown fault"),
        ("server:\n  - no-crash\n", "x.yml:2: `no-crash` excuses nothing: a finding id is written"),
        ("servers:\n  - eof:no-crash\n", "x.yml:1: the findings under `servers` are not read"),
    ] {
        let found = parse(text).unwrap().warnings[0].to_string();
        assert!(found.starts_with(warning), "{found}");
    }
}

#[test]
fn a_broken_file_names_the_line() {
    for (text, error) in [
        ("a: b\nserver:\n  - eof: no-crash\n", "x.yml:3: an entry is `fault:rule`, with no space"),
        ("a: b\nserver: eof:no-crash\n", "x.yml:2: `server` has to be a list"),
        ("- eof:no-crash\n", "x.yml:1: the entries have to be in a list under"),
        ("intermittent:\n  - eof:nocrash\n", "x.yml:2: unknown rule `nocrash`"),
        ("server: []\nserver: []\n", "x.yml:2: `server` is here twice"),
        ("server:\n  - \"open\n", "x.yml:2: this is not YAML"),
        ("a:\u{a0}1\nserver: []\n", "x.yml:1: YAML needs a plain space here (this line holds a no-break space)"),
        ("\nhalfclose-version: 3\n", "x.yml:2: this file is version 3"),
        ("\nhalfclose-release: 0.3\n", "x.yml:2: a release is written with three numbers"),
        ("intermittent:\n  - eof:no-crash | a | b\n", "x.yml:2: `in` or `not in`"),
        ("intermittent:\n  - eof:no-crash |\n", "x.yml:2: a signature has to follow"),
    ] {
        let found = parse(text).err().unwrap().to_string();
        assert!(found.starts_with(error), "{found}");
    }
}

#[test]
fn another_tools_keys_may_hold_any_yaml() {
    let others = "a: !custom {b: .inf, b: 1e999, [c]: 123456789012345678901234567890, <<: 1, ~: !!binary /w==}\n\
                  ? d\ne: !x y\nf: !x [!!set {g}, 0x1F, 2001-01-01]\n";
    let file = parse(&format!("{others}server:\n  -\n  - 404\n  - no\n  - eof:no-crash\n---\n")).unwrap();
    assert_eq!(file.expected.entries, entries(List::Server, &["eof:no-crash"]));
}

#[test]
fn an_alias_is_read_and_never_edited() {
    let file = parse("server: &both\n  - eof:no-crash\nclient: *both\n").unwrap();
    let [server, client] = [List::Server, List::Client].map(|list| entries(list, &["eof:no-crash"]));
    assert_eq!(file.expected.entries, [server.clone(), client.clone()].concat());
    for removed in [server, client] {
        assert!(change(&file, &removed, Vec::new()).unwrap_err().to_string().contains("cannot update this layout"));
    }
}

#[test]
fn aliases_cannot_blow_up_a_small_file() {
    let text = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(1000));
    let error = parse(&text).err().unwrap().to_string();
    assert!(error.contains("past a limit"), "{error}");
}
