//! Other ways to write the same query.

use itertools::Itertools;
use mvcheck_sql::Name;
use mvcheck_sql::ast::{Expr, ExprKind, From, Item, Query};
use mvcheck_sql::profile::Construct;

use crate::generate::Generator;

impl Generator<'_> {
    /// Now and then, joins tables under their own names, or groups by an output's alias.
    pub(crate) fn respell(&mut self, query: &mut Query) {
        // A name would then stand for two things.
        let collides = [Construct::SecondSchema, Construct::AliasLikeTable].iter().any(|it| self.uses(*it));
        let tables = query.table_refs().iter().map(|it| it.name.clone()).collect_vec();
        if query.all_queries().len() > 1 {
            return;
        } else if tables.len() > 1 && tables.iter().all_unique() && !collides && self.choices.percent(15) {
            let sources = query.first_select_mut().from.iter_mut().flat_map(From::sources_mut);
            let aliases = sources.map(|source| source.alias.take()).collect_vec();
            query.rename(&mut |name| {
                if let Some(at) = aliases.iter().position(|alias| alias.as_ref() == Some(name)) {
                    *name = tables[at].clone();
                }
            });
        }
        if !self.uses(Construct::AliasLikeColumn) && self.sometimes(Construct::GroupByAlias, 50) {
            let select = query.first_select_mut();
            let is_plain = !select.rollup && select.having.is_none() && tables.iter().all(|it| self.is_table(it));
            for item in select.items.iter().filter(|_| is_plain) {
                let Item::Expr { expr, alias: Some(alias) } = item else { continue };
                select
                    .group_by
                    .iter_mut()
                    .filter(|key| *key == expr)
                    .for_each(|key| *key = Expr::column(alias.clone()));
            }
        }
    }

    /// If the query reads just one table. A view's columns would be taken for the query's own outputs.
    pub(crate) fn without_table_alias(&self, mut query: Query) -> Query {
        if query.all_queries().len() > 1 || !matches!(&query.table_refs()[..], [only] if self.is_table(&only.name)) {
            return query;
        }
        query.first_select_mut().from.iter_mut().flat_map(From::sources_mut).for_each(|source| source.alias = None);
        for root in query.exprs_mut() {
            root.walk_mut(&mut |expr| {
                if let ExprKind::Column(column) = &mut expr.kind {
                    column.table = None;
                }
            });
        }
        query
    }

    pub(super) fn is_table(&self, name: &Name) -> bool {
        self.tables.iter().any(|table| table.name == *name)
    }
}
