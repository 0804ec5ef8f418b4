//! Keeps track of a script's views, so that each can be read whenever it ought to equal its query.
//!
//! It goes by a statement's words, since the views that matter most are those that the model cannot read.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::{Action, Control, Dialect, Name, Outcome, Sql, parse};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::leeway::Leeway;
use crate::words::{Cursor, after, find, has_any, tokenize};

const FOLLOWS_WRITES: &[&str] = &["enable on query computation", "refresh on commit"];
const LEAVES_EMPTY: &[&str] = &["with no data", "deferred"];

pub(crate) struct Watch {
    dialect: Dialect,
    views: BTreeMap<Name, View>,
}

#[derive(Clone)]
pub(crate) struct View {
    pub name: Name,
    pub read: Sql,
    /// Its query, if the answer to that says anything about the view.
    pub query: Option<(Sql, Leeway)>,
    follows_writes: bool,
}

impl Watch {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, views: BTreeMap::new() }
    }

    /// The views that should equal their queries now that this has happened.
    pub fn fresh_after(&mut self, action: &Action, outcome: &Outcome) -> Vec<View> {
        let sql = match action {
            Action::Execute(sql) => sql,
            Action::Control(Control::Restart(_) | Control::Crash(_)) => return self.maintained(),
            _ => return Vec::new(),
        };
        let text = sql.text(self.dialect);
        let tokens = tokenize(&text, self.dialect).0;
        if let Outcome::Done(_) = outcome {
            self.forget_changed(&tokens);
            if let Some(name) = self.create(&text, &tokens).or_else(|| refreshed(&tokens)) {
                let is_empty = has_any(&tokens, LEAVES_EMPTY)
                    || (self.dialect.views_start_empty() && after(&tokens, "create").is_some());
                return self.views.get(&name).filter(|_| !is_empty).cloned().into_iter().collect();
            }
        }
        let may_write = sql.statement.written_table().is_some()
            || matches!(
                sql.statement,
                Statement::Commit | Statement::Rollback | Statement::RollbackTo(_) | Statement::Opaque
            );
        if may_write { self.maintained() } else { Vec::new() }
    }

    /// A view that has gone wrong between refreshes would only be found wrong again at every write.
    pub fn give_up_on(&mut self, name: &Name) {
        self.views.entry(name.clone()).and_modify(|view| view.follows_writes = false);
    }

    fn maintained(&self) -> Vec<View> {
        self.views.values().filter(|view| view.follows_writes).cloned().collect()
    }

    fn forget_changed(&mut self, tokens: &[TokenWithSpan]) {
        let begins = |verb| after(tokens, verb).is_some();
        if begins("drop") || begins("alter") || begins("rename") {
            let is_of_log = has_any(tokens, &["view log on"]);
            let named: Vec<Name> = tokens.iter().filter_map(name_of).collect();
            self.views.retain(|name, _| is_of_log || !named.contains(name));
        }
        // A view stays with its tables under their new names, and the text of its query does not.
        if has_any(tokens, &["rename", "search_path"]) || begins("use") {
            self.views.values_mut().for_each(|view| view.query = None);
        }
    }

    /// Takes note of the view that the statement has created, if it has.
    fn create(&mut self, text: &str, tokens: &[TokenWithSpan]) -> Option<Name> {
        let rest = after(tokens, "create")?;
        let rest = after(after(rest, "or replace").unwrap_or(rest), "materialized view")?;
        let unless_present = after(rest, "if not exists");
        let (path, name, rest) = object(unless_present.unwrap_or(rest))?;
        let is_log = name.is("log") && after(rest, "on").is_some();
        if is_log || (unless_present.is_some() && self.views.contains_key(&name)) {
            return None;
        }
        let (options, rest) = rest.split_at(find(rest, "as")?);
        let end = find(rest, "with data").or(find(rest, "with no data")).unwrap_or(rest.len());
        let query = rest.get(1..end)?;

        let mut cursor = Cursor::new(text);
        let sql = |text: &str| parse(text, self.dialect).unwrap_or_else(|_| Sql::opaque(text));
        let view = View {
            name: name.clone(),
            read: sql(&format!("SELECT * FROM {}", cursor.text_of(path)?)),
            query: cursor.text_of(query).map(sql).zip(Leeway::of(query, self.dialect)),
            follows_writes: self.dialect.default_maintenance() == Maintenance::EveryWrite
                || has_any(options, FOLLOWS_WRITES),
        };
        self.views.insert(name.clone(), view);
        Some(name)
    }
}

/// The view that the statement refreshes whole.
fn refreshed(tokens: &[TokenWithSpan]) -> Option<Name> {
    if let Some(arguments) = after(tokens, "call dbms_mview . refresh (") {
        let (Token::SingleQuotedString(path) | Token::DoubleQuotedString(path)) = &arguments.first()?.token else {
            return None;
        };
        return path.rsplit('.').next().map(Name::new);
    }
    let rest = after(tokens, "refresh materialized view")?;
    let (_, name, rest) = object(after(rest, "concurrently").unwrap_or(rest))?;
    (!has_any(rest, &["partition", "partitions"])).then_some(name)
}

/// The tokens of a name that may be qualified, its last part, and the tokens after it.
fn object(tokens: &[TokenWithSpan]) -> Option<(&[TokenWithSpan], Name, &[TokenWithSpan])> {
    let dots = tokens.iter().skip(1).step_by(2).take_while(|it| it.token == Token::Period).count();
    let (path, rest) = tokens.split_at_checked(2 * dots + 1)?;
    Some((path, name_of(path.last()?)?, rest))
}

fn name_of(token: &TokenWithSpan) -> Option<Name> {
    match &token.token {
        Token::Word(word) => Some(Name::new(&word.value)),
        _ => None,
    }
}
