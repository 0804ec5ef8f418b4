//! Files as editors save them: with a byte-order mark, in UTF-16, with any line ending.

use std::fs::File;
use std::io::Read;
use std::path::Path;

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
    decode(&bytes).map_err(|readable| {
        let cause = if bytes.starts_with(b"PGDMP") {
            Cause::Archive
        } else if ["-- MySQL dump", "-- MariaDB dump", "_binary '"].iter().any(|mark| readable.contains(mark)) {
            Cause::RawBytes
        } else {
            Cause::NotText
        };
        cause.at(&file.on(readable.matches('\n').count() + 1))
    })
}

/// The error is the text before the first bad byte.
fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        // Without a mark, UTF-16 shows in the zero half of its first character.
        [1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => utf8(rest),
    }?;
    match text.split_once('\0') {
        Some((readable, _)) => Err(readable.into()),
        None => Ok(text),
    }
}

fn utf8(bytes: &[u8]) -> Result<String, String> {
    str::from_utf8(bytes).map(String::from).map_err(|bad| String::from_utf8_lossy(&bytes[..bad.valid_up_to()]).into())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let Ok(character) = decoded else { return Err(text) };
        text.push(character);
    }
    if odd.is_empty() { Ok(text) } else { Err(text) }
}

/// The text with `\n` for every line ending, and no byte-order mark, not even where files were joined.
pub(crate) fn with_plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n")
}
