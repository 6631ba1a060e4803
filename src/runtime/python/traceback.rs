//! Follows a traceback through its chain and its group members, plain or boxed.

use super::errors::{Error, Errors};
use super::syntax::{self, Content};
use crate::model::{Trace, TraceShape};
use crate::runtime::trace::log_record;
use crate::runtime::trace::reader::{Claim, LONG_MESSAGE, Reader};
use crate::runtime::trace::recent::Line;
use crate::runtime::trace::summary::{EXCERPT_LINES, clip};

/// Longer than any frame's location that was wrapped over several lines.
const MAX_LOCATION: usize = 1024;
/// The headline when the output ends before the error is named.
const CUT_SHORT: &str = "Traceback (cut short)";

/// What the lines before the traceback say about who printed it.
pub enum Origin {
    /// The runtime announced an uncaught error. `certain` if that holds even with nothing after it.
    Runtime {
        announcement: String,
        certain: bool,
    },
    /// A thread or process was named in words that a program might use too, so the frames decide.
    Worker,
    Logger,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// A header is due, or the line of an error that has no frames.
    Header,
    Frames,
    Boxed {
        depth: usize,
    },
    /// The error's line is read. More of its message, a member or a chain link may follow.
    Message,
    /// Unrelated output has begun.
    Ended,
}

/// The frames under one header.
#[derive(Default)]
struct Block {
    outermost: bool,
    function: Option<String>,
    /// A frame's location, while it is not complete.
    location: Option<String>,
    /// The innermost lines.
    excerpt: Vec<String>,
}

pub struct Traceback {
    origin: Origin,
    margin: usize,
    part: Part,
    block: Block,
    errors: Errors,
    has_frames: bool,
    /// What the first frame of the latest outermost block suggests.
    shape_by_frames: TraceShape,
}

impl Traceback {
    pub fn new(origin: Origin, margin: usize) -> Self {
        Self {
            origin,
            margin,
            part: Part::Header,
            block: Block::default(),
            errors: Errors::default(),
            has_frames: false,
            shape_by_frames: TraceShape::Handled,
        }
    }

    fn read_header(&mut self, Content { text, depth }: Content) -> Claim {
        let boxed = syntax::is_box_header(text);
        if boxed || syntax::is_plain_header(text) || syntax::is_group_header(text) {
            self.part = if boxed { Part::Boxed { depth } } else { Part::Frames };
            self.block = Block { outermost: depth == 0, ..Block::default() };
        } else if syntax::is_evident_error(text) || (depth > 0 && syntax::error_type(text).is_some()) {
            self.read_error(text);
        } else if !text.is_empty() {
            return self.stray(text);
        }
        Claim::Mine
    }

    fn read_frames(&mut self, text: &str) -> Claim {
        let trimmed = text.trim_start();
        if let Some(frame) = text.strip_prefix("> ").filter(|rest| rest.starts_with("File ")) {
            // loguru's mark on the frame that caught the error.
            self.read_location(frame);
            self.shape_by_frames = TraceShape::Handled;
        } else if trimmed.starts_with("File \"") || (self.margin > 0 && trimmed == "File") {
            self.block.location = None;
            self.read_location(trimmed);
        } else if text.is_empty() || text.starts_with(' ') {
            self.block.location = None;
            self.show_source(trimmed);
        } else if self.margin > 0 && self.block.location.is_some() {
            self.read_location(text);
        } else if syntax::error_type(text).is_some() {
            self.read_error(text);
        } else {
            return Claim::Stray;
        }
        Claim::Mine
    }

    fn read_boxed(&mut self, Content { text, depth }: Content, box_depth: usize) -> Claim {
        if depth <= box_depth {
            if !text.starts_with('╰') {
                return Claim::Stray;
            }
            self.block.location = None;
            self.part = Part::Frames;
        } else if depth > box_depth + 1 || text.is_empty() || text.starts_with([' ', '╭', '╰']) {
            self.block.location = None;
        } else if let Some(source) = text.strip_prefix('❱') {
            self.show_source(source.trim_start_matches(|c: char| c.is_ascii_digit() || " │".contains(c)));
        } else {
            self.read_location(text);
        }
        Claim::Mine
    }

    fn read_message(&mut self, content: Content) -> Claim {
        if syntax::is_chain_link(content.text) {
            self.errors.supersede(content.depth);
            self.part = Part::Header;
        } else if !self.errors.has_group() {
            return self.stray(content.text);
        } else if let Some(depth) = syntax::member_depth(&content) {
            // The rule that closes a group is the only one without a number.
            if !content.text.trim_start_matches([' ', '+', '-']).is_empty() {
                self.errors.begin_member(depth);
                self.part = Part::Header;
            }
        } else if content.depth == 0 && !content.text.starts_with('╰') {
            return self.stray(content.text);
        }
        Claim::Mine
    }

    fn stray(&mut self, text: &str) -> Claim {
        if self.part == Part::Message && log_record::is_record(text) && !self.errors.has_group() {
            self.part = Part::Ended;
        }
        Claim::Stray
    }

    fn read_location(&mut self, piece: &str) {
        let location = match self.block.location.take() {
            Some(start) => format!("{start} {piece}"),
            None => piece.to_owned(),
        };
        let Some(function) = syntax::frame_function(&location) else {
            self.block.location = Some(location).filter(|text| text.len() < MAX_LOCATION);
            return;
        };
        if self.block.outermost && self.block.function.is_none() {
            self.shape_by_frames = match function {
                "_shutdown" if location.contains("threading.py") => TraceShape::Unhandled,
                "_bootstrap" | "_bootstrap_inner" if matches!(self.origin, Origin::Worker) => TraceShape::Unhandled,
                "<module>" | "_run_module_as_main" => TraceShape::Ambiguous,
                // typer hides the outer frames of an uncaught error.
                _ if matches!(self.part, Part::Boxed { .. }) => TraceShape::Ambiguous,
                _ => TraceShape::Handled,
            };
        }
        self.has_frames = true;
        self.block.function = Some(function.to_owned());
        self.show(format!("  {location}"));
    }

    fn show_source(&mut self, source: &str) {
        let is_marker = source.chars().all(|c| "^~".contains(c)) || source.starts_with(['│', '└']);
        if !is_marker {
            self.show(format!("    {source}"));
        }
    }

    fn show(&mut self, text: String) {
        // Two frames with their source, and room for the error.
        if self.block.excerpt.len() == EXCERPT_LINES - 2 {
            self.block.excerpt.remove(0);
        }
        self.block.excerpt.push(clip(&text));
    }

    fn read_error(&mut self, text: &str) {
        let block = std::mem::take(&mut self.block);
        let kind = syntax::error_type(text).unwrap_or(text);
        let error = Error::new(kind, block.function.as_deref(), text, block.excerpt);
        self.errors.add(text, error);
        self.part = Part::Message;
    }
}

impl Reader for Traceback {
    fn read(&mut self, line: Line) -> Claim {
        let content = Content::of(line.text, self.margin);
        match self.part {
            Part::Header => self.read_header(content),
            Part::Frames => self.read_frames(content.text),
            Part::Boxed { depth } => self.read_boxed(content, depth),
            Part::Message => self.read_message(content),
            Part::Ended => Claim::Stray,
        }
    }

    fn patience(&self) -> usize {
        match (self.part, &self.origin) {
            (Part::Ended, _) => 0,
            // Words that anyone could have printed vouch only for what comes right after them.
            (Part::Header, Origin::Worker | Origin::Runtime { certain: false, .. }) if !self.has_frames => 0,
            _ => LONG_MESSAGE,
        }
    }

    fn finish(self: Box<Self>) -> Option<Trace> {
        let error = self.errors.choose();
        let (shape, headline) = match &self.origin {
            Origin::Runtime { announcement, certain } => {
                if !certain && !self.has_frames && error.is_none() {
                    return None;
                }
                (TraceShape::Unhandled, announcement.as_str())
            }
            _ if !self.has_frames => return None,
            // No program catches an error in `threading._shutdown`, whatever it logged before.
            Origin::Logger if self.shape_by_frames != TraceShape::Unhandled => (TraceShape::Handled, CUT_SHORT),
            _ => (self.shape_by_frames, CUT_SHORT),
        };
        let block = self.block;
        // The last frame that got out says only when the printing was stopped.
        let kind = if self.has_frames { Trace::CUT_SHORT } else { "exception" };
        let error = error.unwrap_or_else(|| Error::new(kind, None, headline, block.excerpt));
        Some(error.into_trace(shape))
    }
}
