//! Text from an engine or a script, made safe to show.

/// Spells out control characters, and those that reorder text or that XML forbids. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_forbidden = matches!(character, '\u{fffe}' | '\u{ffff}');
        if reorders || is_forbidden || (character.is_control() && character != '\n' && character != '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// A simulated span in its largest fitting unit.
pub(crate) fn span(seconds: u64) -> String {
    let units = [(365 * 86_400, "years"), (86_400, "days"), (3_600, "hours"), (60, "minutes")];
    match units.into_iter().find(|(length, _)| seconds >= 2 * length) {
        Some((length, unit)) => format!("{} {unit}", grouped(seconds / length)),
        None => format!("{seconds} s"),
    }
}
