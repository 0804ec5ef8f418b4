//! Types of what the rewriter builds. The resolver has the last word on all of them.

use std::collections::BTreeMap;

use mvcheck_sql::ast::{Expr, ExprKind, From, Query, Select, Source, TableRef};
use mvcheck_sql::{Catalog, Field, Meaning, Name, Type, resolve};

use crate::Reason;

/// The type of an expression whose columns have theirs.
pub fn type_of(expr: &Expr, meaning: Meaning) -> Option<Type> {
    let mut expr = expr.clone();
    let mut fields = Vec::new();
    expr.walk_mut(&mut |expr| {
        if expr.as_column().is_some() {
            let name = Name::from(format!("c{}", fields.len()));
            fields.push(Field::new(name.clone(), expr.ty));
            *expr = Expr::column(name);
        }
    });
    let table = Name::new("operands");
    let select = Select { items: vec![expr.into()], from: Some(From::table(table.clone(), None)), ..Select::default() };
    let resolved = resolve::query(&select.into(), &BTreeMap::from([(table, fields)]), meaning).ok()?;
    resolved.fields().first().map(|field| field.ty)
}

/// The expression as a value of this type. Only a number is ever cast.
pub fn convert(expr: Expr, ty: Type, meaning: Meaning) -> Option<Expr> {
    match type_of(&expr, meaning)? {
        found if found == ty => Some(Expr { ty, ..expr }),
        found if found.is_numeric() && ty.is_numeric() => Some(Expr { kind: ExprKind::Cast(expr.into(), ty), ty }),
        _ => None,
    }
}

/// Resolves a rewritten query, and checks that its columns are the original's.
pub fn resolve_like(rewritten: &Query, original: &Query, meaning: Meaning) -> Result<Query, Reason> {
    let selects = rewritten.all_queries().into_iter().filter_map(Query::as_select);
    let catalog = Sources(selects.flat_map(Select::sources).collect());
    let resolved = resolve::query(rewritten, &catalog, meaning).map_err(Reason::Invalid)?;
    match original.fields().into_iter().zip(resolved.fields()).find(|(before, after)| before != after) {
        Some((field, _)) => Err(Reason::ChangedType(field.name)),
        None => Ok(resolved),
    }
}

/// Resolved sources carry their columns, so they are all the catalog that is needed.
struct Sources<'a>(Vec<&'a Source>);

impl Catalog for Sources<'_> {
    fn fields(&self, table: &TableRef) -> Option<Vec<Field>> {
        self.0.iter().find(|source| source.table() == Some(table)).map(|source| source.fields.clone())
    }
}
