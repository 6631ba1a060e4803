//! The line with which Perl dies. `warn` prints the same, so only the way that the server ends tells them apart.

use crate::model::{Runtime, Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, Opened, Reader};
use crate::runtime::trace::recent::{Line, Recent};
use crate::runtime::trace::summary::{Summary, is_number, without_values};

pub fn open(line: Line, _: &Recent) -> Option<Opened> {
    let message = message(line.text).filter(|_| !log_record::is_record(line.text))?;
    Some(Opened::new(line.at, Death { signature: without_values(message), summary: Summary::new(line.text) }))
}

/// The message in `message at script.pl line 3.`, which may go on with `, <STDIN> line 1`.
fn message(text: &str) -> Option<&str> {
    let text = text.strip_suffix('.')?;
    let (message, place) = text.rsplit_once(", <").map_or(text, |(before, _)| before).rsplit_once(" at ")?;
    let (path, number) = place.rsplit_once(" line ")?;
    let file = path.rsplit('/').next()?;
    let is_perl =
        file.ends_with(".pl") || file.ends_with(".pm") || file == "-e" || (path != file && !file.contains('.'));
    (is_perl && is_number(number) && !message.starts_with(char::is_whitespace)).then_some(message)
}

struct Death {
    signature: String,
    summary: Summary,
}

impl Reader for Death {
    fn read(&mut self, Line { text, .. }: Line) -> Claim {
        if !(text.starts_with('\t') && text.contains(" called at ")) {
            return Claim::Stray;
        }
        self.summary.show(text);
        Claim::Mine
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        Some(self.summary.into_trace(Runtime::Perl, TraceShape::LikeAWarning, self.signature))
    }
}
