//! However stdout is split into reads, it gives the same pieces.

#![no_main]

use halfclose::parsers::{Frames, Framing, Piece};

fn pieces<'a>(mut frames: Frames, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
    let mut seen = Vec::new();
    let mut each = |piece: Piece| seen.push(format!("{piece:?}"));
    reads.into_iter().for_each(|read| frames.feed(read, &mut each));
    frames.finish(&mut each);
    seen
}

/// Reads of 1 to 32 bytes. The stream's own bytes, from its end, choose their sizes.
fn uneven_reads(stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = stream;
    stream.iter().rev().map_while(move |byte| {
        rest.split_off(..rest.len().min(1 + usize::from(byte % 32))).filter(|read| !read.is_empty())
    })
}

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    for (framing, batches) in [(Framing::Lines, false), (Framing::Lines, true), (Framing::Headers, false)] {
        let frames = || Frames::new(framing, batches);
        let whole = pieces(frames(), [stream]);
        assert_eq!(pieces(frames(), uneven_reads(stream)), whole);
        assert_eq!(pieces(frames(), stream.chunks(1)), whole);
    }
});
