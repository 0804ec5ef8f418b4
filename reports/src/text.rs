//! Numbers and times in words, and text from an engine or a script made safe to show.

/// Spells out control characters, and those that reorder text, hide in it or that XML forbids. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_spelt_out(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn is_spelt_out(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        // These break lines or reorder them.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        // These have no width, so two rows that differ would look alike.
        '\u{ad}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}' => true,
        // XML forbids these.
        '\u{fffe}' | '\u{ffff}' => true,
        _ => character.is_control(),
    }
}

/// Newlines and tabs are spelt out too: as spaces they would make `'a\nb'` look like `'a b'`.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// At most this many characters, the last an ellipsis if any are lost. It ends with a whole word, unless that word
/// takes more than half of the room, as a long literal may.
pub fn cut(line: &str, characters_max: usize) -> String {
    if line.chars().nth(characters_max).is_none() {
        return line.into();
    }
    let mut kept: String = line.chars().take(characters_max.saturating_sub(1)).collect();
    if let Some(space) = kept.rfind(' ').filter(|space| *space > kept.len() / 2) {
        kept.truncate(space + 1);
    }
    kept + "…"
}

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `1 row`, `1,200 rows`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A simulated span in its largest fitting unit.
pub(crate) fn span(seconds: u64) -> String {
    let units = [(365 * 86_400, "year"), (86_400, "day"), (3_600, "hour"), (60, "minute")];
    match units.into_iter().find(|(length, _)| seconds >= 2 * length) {
        Some((length, unit)) => counted(seconds / length, unit),
        None => format!("{seconds} s"),
    }
}

/// A moment of simulated time, exactly: `0:00:05`, `3d 4:00:00`. A clock that was set back can be before the start.
pub(crate) fn clock(second: i64) -> String {
    let sign = if second < 0 { "−" } else { "" };
    let seconds = second.unsigned_abs();
    let days = if seconds < 86_400 { String::new() } else { format!("{}d ", seconds / 86_400) };
    format!("{sign}{days}{}:{:02}:{:02}", seconds / 3_600 % 24, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::cut;

    #[test]
    fn a_line_is_cut_between_words() {
        assert_eq!(cut("A join view keeps a row", 23), "A join view keeps a row");
        assert_eq!(cut("A join view keeps a row", 16), "A join view …");
        assert_eq!(cut("s = 'éééééééééééééééé'", 12), "s = 'éééééé…");
    }
}
