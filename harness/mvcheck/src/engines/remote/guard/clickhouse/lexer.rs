//! Splits text as ClickHouse does. No other dialect agrees with it on where a comment, a name and a text end.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

static LEXEME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?sx)
          (?<space> [\s\u{feff}\u{180e}\u{200b}-\u{200d}\u{2060}]+ | (?: -- | // | \#[\x20!] ) [^\n]* )
        | (?<word> \w[\w$]* )
        | ' (?<text> (?: [^'\\] | \\. | '' )* ) ' | ‘ (?<curly_text> [^’]* ) ’
        | ` (?<name> (?: [^`\\] | \\. | `` )* ) ` | " (?<double_name> (?: [^"\\] | \\. | "" )* ) "
        | “ (?<curly_name> [^”]* ) ”
        | (?<heredoc> \$\w*\$ )
        | (?<comment> /\* )
        | (?<sign> . )"#;
    Regex::new(pattern).expect("the pattern is a constant")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LexemeKind {
    Word,
    QuotedName,
    Text,
    Sign,
}

#[derive(Clone, Debug)]
pub struct Lexeme<'a> {
    pub kind: LexemeKind,
    /// Without its quotes, and with its escapes as they are.
    pub value: &'a str,
    /// Where the value begins in its statement.
    pub start: usize,
    /// How many parentheses are around it. A parenthesis is outside its own pair.
    pub depth: usize,
}

pub struct LexedStatement<'a> {
    pub text: &'a str,
    pub lexemes: Vec<Lexeme<'a>>,
}

impl Lexeme<'_> {
    /// Whether it is one of these keywords or signs.
    pub fn is(&self, words: &[&str]) -> bool {
        matches!(self.kind, LexemeKind::Word | LexemeKind::Sign)
            && words.iter().any(|word| word.eq_ignore_ascii_case(self.value))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, LexemeKind::Word | LexemeKind::QuotedName)
    }
}

impl LexedStatement<'_> {
    /// Whether the lexeme at this place is one of these keywords or signs.
    pub fn is(&self, at: usize, words: &[&str]) -> bool {
        self.lexemes.get(at).is_some_and(|it| it.is(words))
    }

    pub fn follows(&self, at: usize, words: &[&str]) -> bool {
        at > 0 && self.is(at - 1, words)
    }

    /// Whether the words of the phrase begin at this place.
    pub fn has_at(&self, at: usize, phrase: &str) -> bool {
        phrase.split(' ').zip(at..).all(|(word, at)| self.is(at, &[word]))
    }

    pub fn starts_with(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.has_at(0, phrase))
    }

    /// Whether what follows is an INSERT's rows, in a format that is not SQL.
    fn has_reached_rows(&self) -> bool {
        matches!(&self.lexemes[..], [.., format, name]
            if format.depth == 0 && format.is(&["format"]) && name.kind == LexemeKind::Word && !name.is(&["values"]))
            && self.is(0, &["insert"])
            && !self.follows(self.lexemes.len() - 2, &["into", "table", "."])
            && !self.lexemes.iter().any(|it| it.is(&["select", "with", "from"]))
    }
}

/// `None` if a quote or a comment is left open.
pub fn statements(mut text: &str) -> Option<Vec<LexedStatement<'_>>> {
    let mut statements = Vec::new();
    while !text.is_empty() {
        let statement = first_statement(text)?;
        text = text.get(statement.text.len() + 1..).unwrap_or_default();
        statements.extend((!statement.lexemes.is_empty()).then_some(statement));
    }
    Some(statements)
}

fn first_statement(text: &str) -> Option<LexedStatement<'_>> {
    let mut statement = LexedStatement { text, lexemes: Vec::new() };
    let mut at = 0;
    let mut depth = 0_usize;
    while at < text.len() && !statement.has_reached_rows() {
        let start = at;
        let Some((kind, range)) = next_lexeme(text, &mut at)? else { continue };
        let value = &text[range.clone()];
        let is_sign = |sign: &str| kind == LexemeKind::Sign && value == sign;
        if is_sign(";") {
            statement.text = &text[..start];
            break;
        }
        depth = depth.saturating_sub(is_sign(")").into());
        statement.lexemes.push(Lexeme { kind, value, start: range.start, depth });
        depth += usize::from(is_sign("("));
    }
    Some(statement)
}

/// Moves past one lexeme. The inner `None` is a space or a comment.
fn next_lexeme(text: &str, at: &mut usize) -> Option<Option<(LexemeKind, Range<usize>)>> {
    let found = LEXEME.captures_at(text, *at)?;
    *at = found.get_match().end();
    let (group, value) = LEXEME.capture_names().flatten().find_map(|group| Some((group, found.name(group)?)))?;
    let kind = match group {
        "space" => return Some(None),
        "comment" => {
            *at = comment_end(text, *at)?;
            return Some(None);
        }
        "heredoc" if let Some(length) = text[*at..].find(value.as_str()) => {
            let inside = *at..*at + length;
            *at = inside.end + value.len();
            return Some(Some((LexemeKind::Text, inside)));
        }
        "word" | "heredoc" => LexemeKind::Word,
        "text" | "curly_text" => LexemeKind::Text,
        "name" | "double_name" | "curly_name" => LexemeKind::QuotedName,
        _ if value.as_str().contains(['\'', '`', '"', '‘', '“']) => return None,
        _ => LexemeKind::Sign,
    };
    Some(Some((kind, value.range())))
}

/// Comments nest.
fn comment_end(text: &str, mut at: usize) -> Option<usize> {
    let mut open = 1;
    while open > 0 {
        (open, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (open + 1, at + 2),
            b"*/" => (open - 1, at + 2),
            _ => (open, at + 1),
        };
    }
    Some(at)
}
