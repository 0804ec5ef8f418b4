//! A discovery as a commented profile, which extends its dialect's and holds all else that it needs.

use std::fmt::{self, Display, Formatter};

use mvcheck_reports::{cut, printable};
use mvcheck_sql::profile::{Keys, built_in};
use toml::{Table, Value};

use super::shapes::Shapes;
use super::{Discovery, Lack};

/// The parts that are the engine's spelling, and are copied from the profile in use.
const COPIED: [&str; 11] = [
    "requires",
    "only_if",
    "quoting",
    "types",
    "literals",
    "functions",
    "writes",
    "rewrite",
    "housekeeping",
    "errors",
    "cost",
];
const COMMENT_CHARACTERS_MAX: usize = 100;

const TEMPLATES: &str = r#"# Say when such a view is fresh, type in the engine's own statements, and run `discover` again with --profile.
# create = "CREATE TABLE {name} AS {query}"
# refresh = ["DELETE FROM {name}", "INSERT INTO {name} {query}"]
# drop = "DROP TABLE {name}""#;

impl Display for Discovery {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let engine = self.tried.summary();
        let dialect = self.tried.dialect;
        let mut own = self.tried.table();
        let base = built_in::of(dialect).table();
        for (kind, pattern) in &self.errors {
            add_pattern(&mut own, &kind.to_string(), pattern);
        }
        writeln!(
            f,
            "# {}, as `mvcheck discover` found it.",
            comment(format!("{} {}", engine.name, engine.version).trim())
        )?;
        writeln!(f, "format = 1\nname = {}\nextends = \"{dialect}\"", Value::from(&*engine.name))?;
        let capabilities: Vec<String> = self.capabilities.iter().map(ToString::to_string).collect();
        writeln!(f, "capabilities = {}", Value::from(capabilities))?;
        for (key, value) in differing(Some(&own), Some(&base))
            .filter(|(key, _)| ["isolation", "setup", "session", "begin"].contains(key))
        {
            writeln!(f, "{key} = {value}")?;
        }
        writeln!(
            f,
            "# What the engine refused, with its error. An entry with no comment was not tried: the {dialect} dialect lacks it."
        )?;
        write_lacks(f, &self.without)?;
        for Lack { what, why } in &self.doubts {
            writeln!(f, "# `{what}` stays, since its failure is no refusal: {}", comment(why))?;
        }

        writeln!(f, "\n# Each was tried. A point that is not here is as the {dialect} profile has it.\n[meaning]")?;
        self.meaning.iter().try_for_each(|(field, value)| writeln!(f, "{field} = {value}"))?;
        for (field, value) in differing(section(&own, "meaning"), section(&base, "meaning")) {
            if self.meaning.iter().all(|(tried, _)| *tried != field) {
                writeln!(f, "{field} = {value}  # not tried")?;
            }
        }

        let keys = match self.keys {
            Keys::Enforced => "enforced",
            Keys::None => "none",
            Keys::Upsert => "upsert",
        };
        writeln!(f, "\n[tables]\nkeys = \"{keys}\"")?;
        write_fields(
            f,
            differing(section(&own, "tables"), section(&base, "tables")).filter(|(key, _)| *key != "keys"),
        )?;

        for ((name, kind), shapes) in section(&own, "views").into_iter().flatten().zip(&self.views) {
            writeln!(f, "\n[views.{name}]")?;
            write_fields(f, differing(kind.as_table(), None).filter(|(key, _)| *key != "without"))?;
            write_shapes(f, shapes)?;
        }
        for name in COPIED {
            let mut fields = differing(section(&own, name), section(&base, name)).peekable();
            if fields.peek().is_some() {
                writeln!(f, "\n[{name}]")?;
                write_fields(f, fields)?;
            }
        }
        Ok(())
    }
}

fn add_pattern(profile: &mut Table, kind: &str, pattern: &str) -> Option<()> {
    let errors = profile.entry("errors").or_insert(Table::new().into()).as_table_mut()?;
    let signs = errors.entry(kind).or_insert(Table::new().into()).as_table_mut()?;
    signs.entry("patterns").or_insert(Value::Array(Vec::new())).as_array_mut().map(|list| list.push(pattern.into()))
}

fn section<'a>(profile: &'a Table, name: &str) -> Option<&'a Table> {
    profile.get(name)?.as_table()
}

fn differing<'a>(own: Option<&'a Table>, base: Option<&'a Table>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    let fields = own.into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    fields.filter(move |(key, value)| base.and_then(|base| base.get(*key)) != Some(value))
}

fn write_fields<'a>(f: &mut Formatter<'_>, mut fields: impl Iterator<Item = (&'a str, &'a Value)>) -> fmt::Result {
    fields.try_for_each(|(key, value)| writeln!(f, "{} = {value}", quoted_key(key)))
}

fn quoted_key(key: &str) -> String {
    let is_bare = key.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    if is_bare { key.into() } else { Value::from(key).to_string() }
}

fn write_shapes(f: &mut Formatter<'_>, shapes: &Shapes) -> fmt::Result {
    writeln!(f, "# The engine accepted {} of {} generated views.", shapes.accepted, shapes.offered)?;
    for (message, count) in &shapes.doubts {
        writeln!(f, "# {count} failed with an error that is no refusal: {}", comment(message))?;
    }
    match shapes.error.as_ref().filter(|_| shapes.accepted == 0) {
        Some(error) => writeln!(f, "# It said: {}\n{TEMPLATES}", comment(error)),
        None => write_lacks(f, &shapes.without),
    }
}

fn write_lacks(f: &mut Formatter<'_>, lacks: &[Lack]) -> fmt::Result {
    if lacks.is_empty() {
        return writeln!(f, "without = []");
    }
    writeln!(f, "without = [")?;
    for Lack { what, why } in lacks {
        let why = if why.is_empty() { String::new() } else { format!("  # {}", comment(why)) };
        writeln!(f, "    \"{what}\",{why}")?;
    }
    writeln!(f, "]")
}

/// One line, with nothing that TOML forbids in a comment.
fn comment(text: &str) -> String {
    cut(&printable(&text.replace('\n', " ")), COMMENT_CHARACTERS_MAX)
}
