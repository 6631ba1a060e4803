//! A case file is refused in one plain line, or else it survives being saved and read again.

#![no_main]

use halfclose::parsers::{case_to_toml, parse_case};
use std::path::Path;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = Path::new("case.toml");
    match parse_case(path, &String::from_utf8_lossy(bytes)) {
        Ok(case) => {
            let saved = case_to_toml(&case);
            let again = parse_case(path, &saved).unwrap_or_else(|error| panic!("{error}\n{saved}"));
            assert_eq!(again, case);
        }
        Err(error) => {
            let message = error.to_string();
            assert!(message.starts_with("case.toml:") && !message.contains(char::is_control), "{message:?}");
        }
    }
});
