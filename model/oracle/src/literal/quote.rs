//! Quoted text, which is the same in every dialect and always fits on one line: `'it''s\n'`.

/// Whether the character would break a line, or would not show.
pub fn is_hidden(character: char) -> bool {
    character.is_control() || character == '\u{feff}' || (character.is_whitespace() && character != ' ')
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('\'');
    for character in text.chars() {
        match character {
            '\'' => quoted.push_str("''"),
            '\\' | '\n' | '\r' | '\t' => quoted.extend(character.escape_default()),
            _ if is_hidden(character) => quoted.extend(character.escape_unicode()),
            _ => quoted.push(character),
        }
    }
    quoted + "'"
}

/// Reads the quoted text at the start of `input`, and gives what follows it.
pub fn unquote(input: &str) -> Option<(String, &str)> {
    let mut rest = input.strip_prefix('\'')?.chars();
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            '\'' if rest.as_str().starts_with('\'') => rest.next()?,
            '\'' => return Some((text, rest.as_str())),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '\\' => '\\',
                'u' => {
                    let (digits, after) = rest.as_str().strip_prefix('{')?.split_once('}')?;
                    rest = after.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                _ => return None,
            },
            other => other,
        });
    }
}
