//! Converts `BINLOG(…)`, `t@incr(…)`, external tables and the `inspect_*` functions.

use std::collections::BTreeMap;

use chrono::NaiveDateTime;
use sqlparser::ast as sp;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{Parsed, Reader, ident, unsupported};
use crate::ast::{
    Access, BinaryOp, BinlogRead, Expr, ExprKind, ExternalName, INTERNAL_CATALOG, IncrementRead, Inspection, TableRef,
};
use crate::dialect::Dialect;
use crate::name::Name;
use crate::value::Value;

const INCR: &str = "@incr";

/// `t@incr` is one word to the tokenizer. This makes it one where `t` is quoted, too.
pub(super) fn join_incr(tokens: &mut Vec<TokenWithSpan>) {
    tokens.dedup_by(|next, table| match (&mut table.token, &next.token) {
        (Token::Word(name), Token::Word(word))
            if table.span.end == next.span.start && word.value.eq_ignore_ascii_case(INCR) =>
        {
            name.value += INCR;
            true
        }
        _ => false,
    });
}

/// `"name" = "value"` pairs, by name in lower case.
struct NamedArguments(BTreeMap<String, String>);

impl NamedArguments {
    fn take<T>(&mut self, name: &str, read: impl Fn(&str) -> Option<T>) -> Parsed<Option<T>> {
        let Some(text) = self.0.remove(&name.to_ascii_lowercase()) else { return Ok(None) };
        read(text.trim()).map_or_else(|| unsupported(format!("\"{name}\" = \"{text}\"")), |read| Ok(Some(read)))
    }

    fn take_list<T>(&mut self, name: &str, read: impl Fn(&str) -> Option<T>) -> Parsed<Vec<T>> {
        let list = self.take(name, |text| text.split(',').map(|item| read(item.trim())).collect());
        list.map(Option::unwrap_or_default)
    }
}

fn name(text: &str) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

fn moment(text: &str) -> Option<NaiveDateTime> {
    match Value::parse_temporal(text)? {
        Value::Timestamp(moment) => Some(moment),
        Value::Date(date) => Some(date.into()),
        _ => None,
    }
}

fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.as_text()
}

/// The external table that a dotted name stands for, if it stands for one.
pub(crate) fn external_name(parts: &[&str]) -> Option<ExternalName> {
    match *parts {
        [catalog, database, table] if catalog != INTERNAL_CATALOG && !parts.contains(&"") => {
            Some(ExternalName::new(catalog, database, table))
        }
        _ => None,
    }
}

impl Reader {
    pub(super) fn table_ref(
        &mut self,
        object: &sp::ObjectName,
        arguments: Option<&sp::TableFunctionArgs>,
        partitions: &[sp::Ident],
    ) -> Parsed<TableRef> {
        let parts: Vec<&str> = object.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
        if self.dialect == Dialect::StarRocks
            && let Some(name) = external_name(&parts)
        {
            if arguments.is_some() || !partitions.is_empty() {
                return unsupported(format!("a part of the external table {name}"));
            }
            let table = TableRef::new(name.table.clone());
            return Ok(TableRef { access: Some(Access::External(name)), ..table });
        }
        let (qualifiers, name) = self.split_object(object)?;
        let partitions = partitions.iter().map(ident).collect();
        let table = TableRef { qualifiers, partitions, ..TableRef::new(name) };
        match arguments {
            None => Ok(table),
            Some(arguments) if self.dialect == Dialect::Doris && arguments.settings.is_none() => {
                let mut arguments = self.named_arguments(&arguments.args)?;
                let table = self.table_function(table, &mut arguments)?;
                let unknown = arguments.0.keys().next();
                unknown.map_or(Ok(table), |name| unsupported(format!("the argument \"{name}\"")))
            }
            Some(_) => unsupported(format!("the table function {object}")),
        }
    }

    fn named_arguments(&mut self, arguments: &[sp::FunctionArg]) -> Parsed<NamedArguments> {
        let mut named = BTreeMap::new();
        for argument in arguments {
            let is_new = if let sp::FunctionArg::Unnamed(sp::FunctionArgExpr::Expr(pair)) = argument
                && let ExprKind::Binary(name, BinaryOp::Equal, value) = self.expr(pair)?.kind
                && let (Some(name), Some(value)) = (text(&name), text(&value))
            {
                named.insert(name.to_ascii_lowercase(), value.to_owned()).is_none()
            } else {
                false
            };
            if !is_new {
                return unsupported(format!("the argument {argument}"));
            }
        }
        Ok(NamedArguments(named))
    }

    fn table_function(&mut self, called: TableRef, arguments: &mut NamedArguments) -> Parsed<TableRef> {
        let function = called.name.as_str();
        if function.to_ascii_lowercase().ends_with(INCR) && called.partitions.is_empty() {
            let read = IncrementRead {
                start: arguments.take("startTimestamp", moment)?,
                end: arguments.take("endTimestamp", moment)?,
                mode: arguments.take("incrementType", |mode| mode.parse().ok())?.unwrap_or_default(),
            };
            let name = function[..function.len() - INCR.len()].into();
            return Ok(TableRef { name, access: Some(Access::Increments(read)), ..called });
        }
        let (Ok(spelling), [], []) = (function.parse(), &*called.qualifiers, &*called.partitions) else {
            return unsupported(format!("the table function {function}"));
        };
        let Some(table) = arguments.take("table", name)? else {
            return unsupported(format!("{spelling} without \"table\""));
        };
        let database = arguments.take("db", name)?;
        self.note_database(database.as_ref());
        let tablets = arguments.take_list("tablet", |id| id.parse().ok())?;
        Ok(TableRef {
            qualifiers: database.into_iter().collect(),
            name: table,
            partitions: arguments.take_list("partition", name)?,
            access: Some(Access::Binlog(BinlogRead { spelling, tablets })),
        })
    }

    /// `None` unless this is one of the functions, with the literal that it takes.
    pub(super) fn inspection(&mut self, function: &str, arguments: &[Expr]) -> Option<Inspection> {
        let is_called = |call: &Inspection| call.function().eq_ignore_ascii_case(function);
        let parts: Vec<&str> = match arguments {
            _ if self.dialect != Dialect::StarRocks => return None,
            [] => return Some(Inspection::Relationships).filter(is_called),
            [argument] => text(argument)?.split('.').collect(),
            _ => return None,
        };
        if let Some(name) = external_name(&parts) {
            return Some(Inspection::RelatedToExternal(name)).filter(is_called);
        }
        let (database, object) = match *parts {
            [object] => (None, name(object)?),
            [database, object] | [INTERNAL_CATALOG, database, object] => (Some(name(database)?), name(object)?),
            _ => return None,
        };
        let calls = [Inspection::Related, Inspection::Meta, Inspection::RefreshInfo, Inspection::Plan];
        let call = calls.into_iter().map(|call| call(object.clone())).find(is_called)?;
        self.note_database(database.as_ref());
        Some(call)
    }
}
