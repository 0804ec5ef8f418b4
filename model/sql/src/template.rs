//! SQL with placeholders, such as `DROP TABLE {name}`. A name that goes in stays a name, and text stays text.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::dialect::Dialect;
use crate::header::{Header, Object, Verb};
use crate::name::Name;
use crate::tokens::tokenize;

/// `{key}` or `{key:form}`. `{{key}}` stands for the text `{key}`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{(?<literal>\{[\w:]+\})\}|\{(?<key>\w+)(?::(?<form>\w+))?\}").expect("the pattern is valid")
});

/// The SQL for one thing: a statement or several, a type, a literal or a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    texts: Vec<String>,
    /// Where it is in its profile.
    pub(crate) span: Range<usize>,
}

/// What a placeholder stands for.
pub enum Filling {
    Name(Name),
    Sql(String),
}

/// How an engine writes names and texts.
pub trait Quoting {
    /// Quoted if it has to be.
    fn name(&self, name: &Name) -> String;
    /// What goes between the quotes of a text literal.
    fn escaped(&self, text: &str) -> String;
}

impl Template {
    pub(crate) fn is(&self, text: &str) -> bool {
        self.texts == [text]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// Whether it has these words, in any case and with any spaces.
    pub(crate) fn contains(&self, words: &str) -> bool {
        let squeezed = |text: &str| text.to_lowercase().replace(char::is_whitespace, "");
        self.texts.iter().any(|text| squeezed(text).contains(&squeezed(words)))
    }

    /// Whether one of its statements creates this table by its own name, and not by a placeholder.
    #[doc(hidden)]
    pub fn creates_table(&self, table: &Name, dialect: Dialect) -> bool {
        self.texts.iter().any(|text| {
            let tokens = tokenize(text, dialect).0;
            Header::of(&tokens, dialect)
                .is_some_and(|it| (it.verb, it.object) == (Verb::Create, Object::Table) && it.name.name == *table)
        })
    }

    pub fn mentions(&self, key: &str) -> bool {
        self.placeholders().any(|(other, _)| other == key)
    }

    fn placeholders(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let found = self.texts.iter().flat_map(|text| PLACEHOLDER.captures_iter(text));
        found.filter_map(|it| Some((it.name("key")?.as_str(), it.name("form").map(|form| form.as_str()))))
    }

    /// Says what is wrong if it has a placeholder that is not among the keys.
    pub(crate) fn check(&self, keys: &[&str]) -> Result<(), String> {
        self.placeholders().try_for_each(|(key, form)| match form {
            _ if keys.is_empty() => Err(format!("there is no placeholder here: write `{{{{{key}}}}}` for that text")),
            _ if !keys.contains(&key) => {
                Err(format!("unknown placeholder `{{{key}}}`, expected one of `{{{}}}`", keys.join("}`, `{")))
            }
            None | Some("text" | "bare") => Ok(()),
            Some(form) => Err(format!("unknown form `:{form}`, expected `:text` or `:bare`")),
        })
    }

    /// Its statements. One that has a placeholder for which there is no argument is left out.
    pub fn fill(&self, quoting: &dyn Quoting, argument: &dyn Fn(&str) -> Option<Filling>) -> Vec<String> {
        self.texts.iter().filter_map(|text| filled(text, quoting, argument)).collect()
    }
}

fn filled(text: &str, quoting: &dyn Quoting, argument: &dyn Fn(&str) -> Option<Filling>) -> Option<String> {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut sql = String::new();
    let mut done = 0;
    let mut open_quote = None;
    for found in PLACEHOLDER.captures_iter(text) {
        let whole = found.get_match();
        let mut before = &text[done..whole.start()];
        open_quote = before.chars().fold(open_quote, quote_after);
        done = whole.end();
        let Some(key) = found.name("key") else {
            sql.extend([before, &found["literal"]]);
            continue;
        };
        let form = found.name("form").map(|form| form.as_str());
        let inserted = match argument(key.as_str())? {
            Filling::Sql(inserted) => inserted,
            // The letters around it belong to the name, as in `{name}_log`, and so go inside its quotes.
            Filling::Name(name) => {
                let rest = &text[done..];
                let prefix = &before[before.trim_end_matches(is_in_word).len()..];
                let suffix = &rest[..rest.len() - rest.trim_start_matches(is_in_word).len()];
                before = &before[..before.len() - prefix.len()];
                done += suffix.len();
                let own = Name::from(format!("{prefix}{}{suffix}", name.without_schema()));
                let name = name.schema().map_or(own.clone(), |schema| own.in_schema(&schema));
                let is_bare = form == Some("bare") || matches!(open_quote, Some('"' | '`'));
                if is_bare { name.to_string() } else { quoting.name(&name) }
            }
        };
        sql += before;
        sql += &match (open_quote, form) {
            (Some('\''), _) => quoting.escaped(&inserted),
            (Some(quote), _) => inserted.replace(quote, &format!("{quote}{quote}")),
            (None, Some(_)) => format!("'{}'", quoting.escaped(&inserted)),
            (None, None) => inserted,
        };
    }
    Some(sql + &text[done..])
}

/// The quote that is open after this character.
fn quote_after(open: Option<char>, character: char) -> Option<char> {
    match open {
        None => "'\"`".contains(character).then_some(character),
        Some(quote) => (character != quote).then_some(quote),
    }
}

impl<'de> Deserialize<'de> for Template {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected SQL in quotes, or a list of statements")]
        enum WrittenTemplate {
            One(String),
            Several(Vec<String>),
        }
        let written = Spanned::<WrittenTemplate>::deserialize(deserializer)?;
        let span = written.span();
        let texts = match written.into_inner() {
            WrittenTemplate::One(text) => vec![text],
            WrittenTemplate::Several(texts) => texts,
        };
        Ok(Self { texts, span })
    }
}
