//! Text is read as a known-findings file. An update with nothing new must change no entry.

use mvcheck_reports::{Known, Report, update};

pub fn check(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let Ok(known) = Known::parse("known.txt", text) else { return false };
    if !known.entries.is_empty() {
        let updated = update("known.txt", Some(text), &Report::default()).unwrap().text;
        assert_eq!(Known::parse("known.txt", &updated).as_ref(), Ok(&known));
    }
    known != Known::default()
}
