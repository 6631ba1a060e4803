//! Reads `[WRAPPER…] docker [OPTION…] [container] run [OPTION…] IMAGE [ARGUMENT…]`.

const ENGINES: [&str; 3] = ["docker", "podman", "podman-remote"];
/// These run the rest of their command line, and choose how it reaches the engine. So they run our questions too.
const WRAPPERS: [&str; 5] = ["env", "sudo", "doas", "wsl", "cmd"];
/// The options of those and of the guard whose value is the next word.
const WRAPPER_OPTIONS: [&str; 7] = ["-u", "--user", "-d", "--distribution", "--grace", "--hold", "--allow-process"];
/// The long options of either engine that take no value.
const SWITCHES: &str = "debug detach disable-content-trust env-host help http-proxy init interactive no-healthcheck \
    no-hostname no-hosts oom-kill-disable passwd privileged publish-all quiet read-only read-only-tmpfs remote replace \
    rm rmi rootfs sig-proxy syslog tls tls-verify tlsverify transient-store tty unsetenv-all use-api-socket";
const SHORT_SWITCHES: &str = "DPdiqrt";
/// Each gives a container something of the machine's that it can write to.
const MOUNTS: [&str; 7] = ["-v", "--volume", "--volumes-from", "--mount", "--device", "--rootfs", "--use-api-socket"];

pub struct Run<'a> {
    /// The words that any command of this engine starts with.
    pub engine: &'a [String],
    /// The index of the word after `run`.
    pub options_start: usize,
    options: Vec<(String, &'a str)>,
}

impl<'a> Run<'a> {
    pub fn of(command: &'a [String]) -> Option<Self> {
        let engine = command.iter().position(|word| is_one_of(&ENGINES, word))?;
        let is_guarded = is_one_of(&["halfclose"], &command[0]) && command.get(1).is_some_and(|word| word == "guard");
        let is_a_wrapper = |at: &usize| is_one_of(&WRAPPERS, &command[*at]);
        let is_no_other_program = |at: usize| {
            let (word, is_a_value) = (&command[at], at > 0 && WRAPPER_OPTIONS.contains(&command[at - 1].as_str()));
            let is_an_option = word.starts_with('-') || (word.starts_with('/') && word.len() == 2);
            is_a_wrapper(&at) || (at > 0 && (is_a_value || is_an_option || word.contains('=')))
        };
        if !(if is_guarded { 2 } else { 0 }..engine).all(is_no_other_program) {
            return None;
        }
        let first = (0..engine).find(is_a_wrapper).unwrap_or(engine);
        let verb = engine + 1 + options(&command[engine + 1..]).1;
        let run = verb + usize::from(command.get(verb)? == "container");
        (command.get(run)? == "run").then(|| Self {
            engine: &command[first..verb],
            options_start: run + 1,
            options: options(&command[run + 1..]).0,
        })
    }

    pub fn values(&self, option: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(name, _)| name == option).map(|(_, value)| *value)
    }
}

/// Whether the command gives a container files of this machine or a volume, which no private copy covers.
///
/// A wrong "no" could cost data, so this also looks into a shell's script and behind any launcher. Compose keeps its
/// mounts in a file, and a container that exists already keeps files of its own, so both count as having one.
pub fn has_a_mount(command: &[String]) -> bool {
    let pieces = command.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "\"';&|()".contains(c)));
    let pieces = Vec::from_iter(pieces.filter(|piece| !piece.is_empty()).map(String::from));
    let is_a_mount = |(name, _): &(String, &str)| MOUNTS.contains(&name.as_str());
    if let Some(run) = Run::of(command) {
        return run.options.iter().any(is_a_mount);
    }
    // Without the script's quoting, nothing tells where the engine's options end.
    let mut after_the_engine = pieces.iter().skip_while(|piece| !is_one_of(&ENGINES, piece));
    let keeps_files = |verb: &String| ["compose", "exec", "start", "attach"].contains(&verb.as_str());
    after_the_engine.any(|piece| keeps_files(piece) || options(std::slice::from_ref(piece)).0.iter().any(is_a_mount))
}

/// Whether a word names one of these programs, on any system.
fn is_one_of(programs: &[&str], word: &str) -> bool {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    programs.contains(&name.strip_suffix(".exe").unwrap_or(&name))
}

/// The options that the words start with, each with its value, and how many words they take up.
fn options(words: &[String]) -> (Vec<(String, &str)>, usize) {
    let (mut found, mut next) = (Vec::new(), 0);
    while let Some(word) = words.get(next).filter(|word| word.starts_with('-')) {
        next += 1;
        let (name, attached) = match word.strip_prefix("--") {
            Some(long) if SWITCHES.split(' ').any(|switch| switch == long) => (word.clone(), Some("")),
            Some(_) => word.split_once('=').map_or((word.clone(), None), |(name, value)| (name.into(), Some(value))),
            // In `-itv/a:/b`, the first letter that is no switch takes the rest as its value.
            None => {
                let mut rest = word[1..].trim_start_matches(|letter| SHORT_SWITCHES.contains(letter)).chars();
                let Some(letter) = rest.next() else { continue };
                (format!("-{letter}"), Some(rest.as_str()).filter(|value| !value.is_empty()))
            }
        };
        // A switch that is newer than our list must not swallow the option after it.
        let separate = words.get(next).filter(|value| attached.is_none() && !value.starts_with('-'));
        next += usize::from(separate.is_some());
        found.push((name, attached.or(separate.map(String::as_str)).unwrap_or_default()));
    }
    (found, next)
}
