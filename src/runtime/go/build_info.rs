//! The list of modules that the Go linker writes into every program.

use crate::model::{Package, Software};
use crate::runtime::files;
use crate::sys::activity::Program;
use itertools::Itertools;
use std::path::Path;

const MARK: &[u8] = b"\xff Go buildinf:";
const REST_OF_THE_HEADER: usize = 18;
/// The flag by which Go 1.18 and later say that the strings follow the header.
const INLINE: u8 = 2;
const LONGEST: usize = 256 << 10;
const SDKS: [&str; 3] =
    ["github.com/modelcontextprotocol/go-sdk", "github.com/mark3labs/mcp-go", "github.com/metoro-io/mcp-golang"];

#[derive(Default)]
pub struct BuildInfo {
    go: String,
    pub main: Option<Package>,
    pub dependencies: Vec<Package>,
}

impl BuildInfo {
    pub fn of(executable: &Path) -> Self {
        files::search(executable, MARK, LONGEST, Self::parse).unwrap_or_default()
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.get(REST_OF_THE_HEADER..).filter(|_| bytes[1] & INLINE != 0)?;
        let (go, rest) = string(rest)?;
        let modules = String::from_utf8_lossy(string(rest)?.0);
        let listed = |kind: &str| {
            let rows = modules.lines().filter_map(|line| line.split('\t').next_tuple::<(_, _, _)>());
            let rows = rows.filter(|(first, ..)| *first == kind);
            rows.map(|(_, name, version)| Package::new(name, Some(version).filter(|it| *it != "(devel)"))).collect_vec()
        };
        let go = std::str::from_utf8(go).ok()?.strip_prefix("go")?.into();
        Some(Self { go, main: listed("mod").pop(), dependencies: listed("dep") })
    }
}

/// A string after its length as a varint, and what follows it.
fn string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1);
    rest.split_at_checked(digits.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
}

pub fn software(program: &Program) -> Software {
    let info = BuildInfo::of(&program.executable);
    Software {
        package: info.main,
        sdk: info.dependencies.into_iter().filter(|it| SDKS.contains(&it.name.as_str())).exactly_one().ok(),
        runtime: Some(Package::new("Go", Some(info.go.as_str()).filter(|version| !version.is_empty()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modules_and_their_versions_are_read() {
        let modules = format!("path\tnotes\nmod\tnotes\t(devel)\t\ndep\texample.com/sdk\tv1.2.0\t{}\n", "h".repeat(99));
        let length = [modules.len() as u8 | 0x80, (modules.len() >> 7) as u8];
        let bytes = [&[8, INLINE][..], &[0; 16], b"\x08go1.26.8", &length, modules.as_bytes()].concat();
        let info = BuildInfo::parse(&bytes).unwrap();
        assert_eq!((info.go.as_str(), info.main), ("1.26.8", Some(Package::new("notes", None))));
        assert_eq!(info.dependencies, [Package::new("example.com/sdk", Some("v1.2.0"))]);
        assert!((0..bytes.len()).all(|end| BuildInfo::parse(&bytes[..end]).is_none()));
    }
}
