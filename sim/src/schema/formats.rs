//! The forms that a user's own code wants of a text, from the regular expressions in its CHECKs and its routines.

use std::collections::BTreeMap;

use mvcheck_sql::header::Object;
use mvcheck_sql::tokens::{Token, TokenWithSpan, names, qualified_name, starts_with_any, text_in, tokenize};
use mvcheck_sql::{Dialect, Name};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::written::{Part, Role, Written};
use crate::choices::Choices;

/// After the column that is matched, and before the pattern.
const MATCHES: &[&str] = &["~", "~*", "regexp", "rlike", ","];
/// A routine uses these to refuse a text, and a CHECK to ask for any other.
const MISMATCHES: &[&str] = &["!~", "!~*"];

/// By the column's name, whichever table has it.
#[derive(Default)]
pub(crate) struct TextFormats(BTreeMap<Name, Vec<Hir>>);

impl TextFormats {
    /// A column has the patterns that it is matched with, and those of each routine that it is passed to.
    pub(super) fn of(written: &Written, dialect: Dialect) -> Self {
        let is_routine = |part: &Part| matches!(part.role, Role::Ddl(_, Object::Routine));
        let ddl = || written.parts.iter().filter(|part| matches!(part.role, Role::Ddl(..)));
        let mut formats = Self::default();
        let mut of_routines = BTreeMap::<Name, Vec<Hir>>::new();
        for part in ddl().filter(|part| part.sql.text(dialect).contains("'^")) {
            let tokens = with_body(part, dialect);
            for (column, pattern) in (0..tokens.len()).filter_map(|at| matched(&tokens[..=at], is_routine(part))) {
                formats.0.entry(column).or_default().push(pattern.clone());
                for routine in part.subjects.iter().filter(|_| is_routine(part)) {
                    of_routines.entry(routine.clone()).or_default().push(pattern.clone());
                }
            }
        }
        for part in ddl().filter(|part| of_routines.keys().any(|routine| part.mentions.contains(routine))) {
            let tokens = with_body(part, dialect);
            for (routine, column) in (0..tokens.len()).filter_map(|at| call_on_column(&tokens[at..], dialect)) {
                formats.0.entry(column).or_default().extend(of_routines.get(&routine).into_iter().flatten().cloned());
            }
        }
        formats
    }

    /// A text in one of the column's forms, if it has any.
    pub fn draw(&self, column: &Name, choices: &mut Choices) -> Option<String> {
        let pattern = choices.pick(self.0.get(column)?)?;
        Some(matching(pattern, choices)).filter(|text| !text.trim().is_empty())
    }
}

fn with_body(part: &Part, dialect: Dialect) -> Vec<TokenWithSpan> {
    let tokens = tokenize(&part.sql.text(dialect), dialect).0;
    let bodies = tokens.iter().filter(|it| matches!(it.token, Token::DollarQuotedString(_)));
    let inside = Vec::from_iter(bodies.filter_map(|it| text_in(&it.token)).flat_map(|it| tokenize(it, dialect).0));
    [tokens, inside].concat()
}

/// If the tokens end in `column ~ '^…$'`. A pattern that is not anchored looks for something, and is no format.
fn matched(tokens: &[TokenWithSpan], is_in_routine: bool) -> Option<(Name, Hir)> {
    let [subject @ .., _, pattern] = tokens else { return None };
    let text = text_in(&pattern.token).filter(|it| it.starts_with('^') && it.ends_with('$'))?;
    let operator = &tokens[subject.len()..];
    let is_wanted = starts_with_any(operator, MATCHES) || (is_in_routine && starts_with_any(operator, MISMATCHES));
    // A dump writes `(code)::text`.
    let uncast = match subject {
        [value @ .., cast, _] if cast.token == Token::DoubleColon => value,
        value => value,
    };
    let last = uncast.iter().rposition(|it| it.token != Token::RParen).filter(|_| is_wanted)?;
    Some((names(&uncast[last..]).next()?, regex_syntax::parse(text).ok()?))
}

/// If the tokens begin with `routine(column)` or `routine(NEW.column)`.
fn call_on_column(tokens: &[TokenWithSpan], dialect: Dialect) -> Option<(Name, Name)> {
    let routine = qualified_name(tokens, dialect)?;
    let (_, arguments) = routine.rest.split_first().filter(|(first, _)| first.token == Token::LParen)?;
    let column = qualified_name(arguments, dialect).filter(|it| starts_with_any(it.rest, &[")"]))?;
    Some((routine.name, names(column.tokens).last()?))
}

/// Short, and of letters and digits wherever the pattern allows them.
fn matching(pattern: &Hir, choices: &mut Choices) -> String {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into(),
        HirKind::Class(Class::Unicode(class)) => {
            let is_member = |it: &char| class.iter().any(|range| (range.start()..=range.end()).contains(it));
            let plain = choices.pick(('0'..='z').filter(char::is_ascii_alphanumeric).filter(is_member));
            plain.or_else(|| (' '..='~').find(is_member)).into_iter().collect()
        }
        HirKind::Repetition(repeated) => {
            let least = repeated.min as usize;
            let most = repeated.max.map_or(usize::MAX, |it| it as usize).min(least + 2);
            (0..choices.between(least, most)).map(|_| matching(&repeated.sub, choices)).collect()
        }
        HirKind::Capture(group) => matching(&group.sub, choices),
        HirKind::Concat(parts) => parts.iter().map(|part| matching(part, choices)).collect(),
        HirKind::Alternation(options) => matching(&options[choices.below(options.len())], choices),
    }
}

#[cfg(test)]
mod tests {
    use mvcheck_slt::{Options, Script};
    use regex::Regex;

    use super::*;

    #[test]
    fn a_column_gets_texts_that_its_pattern_matches() {
        let (code, release) = (r"^[A-Z]{3}-\d+$", r"^v(0|[1-9]\d*)\.\d+(-(rc|beta))?$");
        let schema = format!(
            "CREATE TABLE t (code varchar(9) CHECK (((code)::text ~ '{code}'::text)), tag text, note text CHECK (note !~ '^x$'));
             CREATE FUNCTION parts(s text) RETURNS text[] LANGUAGE sql AS $$ SELECT regexp_match(s, '{release}') $$;
             CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM parts(NEW.tag); END $$;"
        );
        let script =
            Script::parse("s.sql", &schema, Options { engine: "any", dialect: Some(Dialect::Postgres) }).unwrap();
        let formats = TextFormats::of(&Written::of(&[script]), Dialect::Postgres);
        let mut choices = Choices::from_seed(0);
        for (column, pattern) in [("code", code), ("tag", release)].repeat(10) {
            let text = formats.draw(&column.into(), &mut choices).expect(column);
            assert!(Regex::new(pattern).unwrap().is_match(&text), "{text}");
        }
        assert_eq!(formats.draw(&"note".into(), &mut choices), None);
    }
}
