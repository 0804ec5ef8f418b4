//! Files as editors save them: with a byte-order mark, in UTF-16, with any line ending.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use regex::Regex;

use crate::error::{Cause, FILE_BYTES_MAX, Location, ScriptError};

/// Reads a text file of at most [`FILE_BYTES_MAX`], without its byte-order mark. Line endings are kept.
pub fn read_text(path: &Path) -> Result<String, ScriptError> {
    let file = Location::of(&path.to_string_lossy());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|opened| opened.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Cause::Unreadable(error.to_string()).at(&file))?;
    if bytes.len() > FILE_BYTES_MAX {
        return Err(Cause::FileTooLarge.at(&file));
    }
    decode(&bytes, &file)
}

/// The same without the limit.
pub fn read_long_text(path: &Path) -> Result<String, ScriptError> {
    let file = Location::of(&path.to_string_lossy());
    decode(&std::fs::read(path).map_err(|error| Cause::Unreadable(error.to_string()).at(&file))?, &file)
}

fn decode(bytes: &[u8], file: &Location) -> Result<String, ScriptError> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let Some(bad) = text.find(|it| it == '\0' || (is_malformed && it == char::REPLACEMENT_CHARACTER)) else {
        return Ok(text.into_owned());
    };
    let readable = &text[..bad];
    let cause = if readable.starts_with("PGDMP") {
        Cause::Archive
    } else if ["-- MySQL dump", "-- MariaDB dump", "_binary '"].iter().any(|mark| readable.contains(mark)) {
        Cause::RawBytes
    } else {
        Cause::NotText
    };
    Err(cause.at(&file.on(readable.matches('\n').count() + 1)))
}

/// The text with `\n` for every line ending, and no byte-order mark, not even where files were joined.
pub(crate) fn with_plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n")
}

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
