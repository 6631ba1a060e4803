//! Text with every layer of escaping taken off, so that a secret is found however it was quoted.

use std::ops::Range;

/// What quoting adds, and what `printf` doubles.
const MARKS: &[u8] = b"\\'\"%";

/// The bytes that are left, each with its place in the text.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    places: Vec<Range<u32>>,
}

impl Unescaped {
    pub fn of(text: &str) -> Self {
        let Self { bytes, places } = Self::decoded(text);
        let kept = bytes.into_iter().zip(places).filter(|(byte, _)| !MARKS.contains(byte));
        // A form writes a space as `+`.
        let (bytes, places) = kept.map(|(byte, place)| (if byte == b'+' { b' ' } else { byte }, place)).unzip();
        Self { bytes, places }
    }

    /// An escape is decoded as soon as it is complete, so one that completes another is decoded too.
    fn decoded(text: &str) -> Self {
        let mut out = Self { bytes: Vec::new(), places: Vec::new() };
        for (at, byte) in (0..u32::MAX).zip(text.bytes()) {
            out.bytes.push(byte);
            out.places.push(at..at + 1);
            while let Some((length, meaning)) = last_escape(&out.bytes) {
                let first = out.bytes.len() - length;
                let place = out.places[first].start..at + 1;
                out.places.splice(first.., meaning.iter().map(|_| place.clone()));
                out.bytes.splice(first.., meaning);
            }
        }
        out
    }

    /// Where some of the bytes, at least one, stand in `text`.
    pub fn place(&self, text: &str, bytes: Range<usize>) -> Range<usize> {
        let (mut start, mut end) = (self.places[bytes.start].start as usize, self.places[bytes.end - 1].end as usize);
        while !text.is_char_boundary(start) {
            start -= 1;
        }
        while !text.is_char_boundary(end) {
            end += 1;
        }
        start..end
    }
}

/// The longest run of letters and digits, which every spelling of the text holds.
pub fn longest_plain_run(text: &str) -> String {
    let decoded = Unescaped::decoded(text).bytes;
    let longest = decoded.split(|byte| !byte.is_ascii_alphanumeric()).max_by_key(|run| run.len());
    longest.unwrap_or_default().iter().map(|byte| char::from(*byte)).collect()
}

/// The length and the meaning of the escape that the bytes end with.
fn last_escape(bytes: &[u8]) -> Option<(usize, Vec<u8>)> {
    let hex = |digits: &[u8]| digits.iter().try_fold(0, |sum, digit| Some(sum * 16 + char::from(*digit).to_digit(16)?));
    match bytes {
        [.., b'\\', b'n'] => Some((2, vec![b'\n'])),
        [.., b'\\', b'r'] => Some((2, vec![b'\r'])),
        [.., b'\\', b't'] => Some((2, vec![b'\t'])),
        [.., b'%', a, b] => Some((3, vec![hex(&[*a, *b])? as u8])),
        [.., b'\\', b'x', a, b] => Some((4, vec![hex(&[*a, *b])? as u8])),
        [.., b'\\', b'u', a, b, c, d] => Some((6, char::from_u32(hex(&[*a, *b, *c, *d])?)?.to_string().into())),
        _ => None,
    }
}
