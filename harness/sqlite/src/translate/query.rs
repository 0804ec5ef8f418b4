//! Queries. The columns of each come out as `c0`, `c1`, …, as a heap's do.

use mvcheck_sql::ast::{
    Body, Expr, From, JoinKind, PartitionScheme, Query, Relation, Select, SortKey, TableDef, TableRef,
};
use mvcheck_sql::{Field, Name, Type};

use super::{SourceSpelling, Translator, call, collated, converted};
use crate::cell::exact;
use crate::error::refused;
use crate::table::columns::column_index;
use crate::table::partition;
use crate::{Result, limits};

impl Translator<'_> {
    pub fn query(&mut self, query: &Query) -> Result<String> {
        let mut sql = match &query.body {
            Body::Select(select) => self.select(query, select)?,
            Body::Set { op, left, right, fields } => {
                let left = self.operand(left, fields)?;
                let right = self.operand(right, fields)?;
                let alias = self.alias();
                let order = self.within(vec![format!("{alias}.c")], |this| this.order_by(&query.order_by))?;
                format!("SELECT * FROM ({left} {op} {right}) AS {alias}{order}")
            }
        };
        if let Some(limit) = query.limit {
            let [count, offset] = [limit.count, limit.offset].map(|number| i64::try_from(number).unwrap_or(i64::MAX));
            sql += &format!(" LIMIT {count} OFFSET {offset}");
        }
        Ok(sql)
    }

    /// One side of a set operation, in the operation's types.
    fn operand(&mut self, query: &Query, fields: &[Field]) -> Result<String> {
        let item = |(index, (own, field)): (usize, (&Field, &Field))| {
            let value = converted(format!("c{index}"), own.ty, field.ty);
            format!("{} AS c{index}", collated(value, field.ty, field.ty.collation()))
        };
        let items: Vec<String> = query.fields().iter().zip(fields).enumerate().map(item).collect();
        // SQLite 3.50 rejects what it makes of a RIGHT or FULL join when it flattens a union. An OFFSET prevents that.
        let mut joins = query.as_select().into_iter().flat_map(|select| &select.from).flat_map(From::joins);
        let pads_left = joins.any(|join| matches!(join.kind, JoinKind::Right | JoinKind::Full));
        let fence = if pads_left && query.limit.is_none() { " LIMIT -1 OFFSET 0" } else { "" };
        Ok(format!("SELECT {} FROM ({}{fence})", items.join(", "), self.query(query)?))
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    pub(super) fn within<T>(&mut self, prefixes: Vec<String>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.scopes.push(SourceSpelling::Columns(prefixes));
        let result = work(self);
        self.scopes.pop();
        result
    }

    fn select(&mut self, query: &Query, select: &Select) -> Result<String> {
        let is_outer = |expr: &Expr| expr.as_column().and_then(|column| column.slot).is_some_and(|slot| slot.depth > 0);
        if query.order_by.iter().map(|key| &key.expr).chain(&select.group_by).any(|key| key.any(&is_outer)) {
            return limits::cannot("sort or group a subquery by a column of the outer query");
        }
        // A derived table sees the scopes outside this SELECT, and not its own.
        let mut sources = Vec::new();
        let mut prefixes = Vec::new();
        for source in select.sources() {
            let relation = match &source.relation {
                Relation::Named(table) if let Some(access) = &table.access => {
                    format!("({})", self.accessed(table, access, select)?)
                }
                Relation::Named(table) => self.relation(table)?,
                Relation::Derived(query) => format!("({})", self.query(query)?),
            };
            let alias = self.alias();
            sources.push(format!("{relation} AS {alias}"));
            prefixes.push(format!("{alias}.c"));
        }
        self.within(prefixes, |this| {
            let mut items = Vec::new();
            for (index, output) in select.outputs().enumerate() {
                items.push(format!("{} AS c{index}", this.key(output)?));
            }
            let mut clauses = String::new();
            if let Some(from) = &select.from {
                clauses += &format!(" FROM {}", this.from(from, &mut sources.into_iter())?);
            }
            if let Some(filter) = &select.filter {
                clauses += &format!(" WHERE {}", this.condition(filter)?);
            }
            for (index, key) in select.group_by.iter().enumerate() {
                clauses += &format!("{} {}", if index == 0 { " GROUP BY" } else { "," }, this.key(key)?);
            }
            if let Some(having) = &select.having {
                clauses += &format!(" HAVING {}", this.condition(having)?);
            }
            if !select.distinct_on.is_empty() {
                return this.first_of_each(query, select, &items, &clauses);
            }
            clauses += &this.order_by(&query.order_by)?;
            if query.is_grouped() && select.group_by.is_empty() && !select.outputs().any(Expr::has_aggregate) {
                // SQLite makes one group of all the rows only for an aggregate in the select list.
                let names: Vec<String> = (0..items.len()).map(|index| format!("c{index}")).collect();
                return Ok(format!(
                    "SELECT {} FROM (SELECT {}, count(*){clauses})",
                    names.join(", "),
                    items.join(", ")
                ));
            }
            Ok(format!("SELECT {}{}{clauses}", if select.distinct { "DISTINCT " } else { "" }, items.join(", ")))
        })
    }

    /// `DISTINCT ON`. The rows are numbered among their rivals, and among all, since the outer query cannot see the keys.
    fn first_of_each(&mut self, query: &Query, select: &Select, items: &[String], clauses: &str) -> Result<String> {
        if query.exprs().into_iter().any(Expr::has_window) {
            return limits::cannot("have both DISTINCT ON and a window");
        }
        let keys = select.distinct_on.iter().map(|key| self.key(key)).collect::<Result<Vec<_>>>()?.join(", ");
        let order = self.order_by(&query.order_by)?;
        let numbers =
            format!("row_number() OVER (PARTITION BY {keys}{order}) AS rival, row_number() OVER ({order}) AS place");
        let names: Vec<String> = (0..items.len()).map(|index| format!("c{index}")).collect();
        let names = names.join(", ");
        let items = items.join(", ");
        Ok(format!("SELECT {names} FROM (SELECT {items}, {numbers}{clauses}) WHERE rival = 1 ORDER BY place"))
    }

    fn from(&mut self, from: &From, sources: &mut impl Iterator<Item = String>) -> Result<String> {
        let From::Join(join) = from else { return Ok(sources.next().unwrap_or_default()) };
        let left = self.from(&join.left, sources)?;
        let mut right = self.from(&join.right, sources)?;
        if matches!(join.right, From::Join(_)) {
            right = format!("({right})");
        }
        let kind = match join.kind {
            JoinKind::Inner => "INNER",
            JoinKind::Left => "LEFT",
            JoinKind::Right => "RIGHT",
            JoinKind::Full => "FULL",
        };
        let on = join.on.as_ref().map_or(Ok("1".into()), |on| self.condition(on))?;
        Ok(format!("{left} {kind} JOIN {right} ON {on}"))
    }

    pub(super) fn order_by(&mut self, keys: &[SortKey]) -> Result<String> {
        let mut sql = String::new();
        for (index, key) in keys.iter().enumerate() {
            let direction = if key.descending { "DESC" } else { "ASC" };
            let nulls = if key.nulls_first.unwrap_or(self.schema.catalog.meaning.nulls_first(key.descending)) {
                "FIRST"
            } else {
                "LAST"
            };
            sql += &format!(
                "{} {} {direction} NULLS {nulls}",
                if index == 0 { " ORDER BY" } else { "," },
                self.key(&key.expr)?
            );
        }
        Ok(sql)
    }

    fn relation(&mut self, reference: &TableRef) -> Result<String> {
        let catalog = self.schema.catalog;
        let TableRef { name, partitions, .. } = reference;
        let (heap, owner) = match (catalog.tables.get(name), catalog.log_named(name)) {
            (Some(table), _) => (table.heap, Some((table, None))),
            (None, Some((table, log))) => (log.heap, Some((table, Some(log)))),
            (None, None) => (catalog.log_catalog, None),
        };
        match owner {
            _ if partitions.is_empty() => Ok(heap.to_string()),
            Some((table, log)) => {
                let place = |column| log.map_or(Some(column), |log| log.place_of(column));
                Ok(format!("(SELECT * FROM {heap} WHERE {})", self.in_partitions(&table.def, partitions, place)?))
            }
            None => refused(format!("{name} has no partitions")),
        }
    }

    /// [`partition::of_row`], as a condition. `place` says where the heap keeps a column of the table.
    fn in_partitions(
        &mut self,
        def: &TableDef,
        names: &[Name],
        place: impl Fn(usize) -> Option<usize>,
    ) -> Result<String> {
        let chosen =
            names.iter().map(|name| Ok(partition::named(def, name)?.to_string())).collect::<Result<Vec<_>>>()?;
        let Some(partitioning) = &def.partitioning else { return Ok("0".into()) };
        let column = column_index(def, &partitioning.column)?;
        let value = format!("c{}", place(column).unwrap_or(column));
        let ty = def.columns[column].ty;
        let number = match &partitioning.scheme {
            PartitionScheme::Hash { count } => {
                format!("abs({})", call("remainder", &[(value, ty), (count.to_string(), Type::BIGINT)], Type::BIGINT))
            }
            // A row's partition is the number of bounds that it has reached.
            PartitionScheme::Range(_) => {
                let value = converted(value, if ty.is_temporal() { Type::BIGINT } else { ty }, Type::decimal(0));
                partitioning.bounds().fold("0".into(), |sum, bound| {
                    format!("{sum} + ({value} >= {})", self.bind(exact::wide(partition::stored(bound))))
                })
            }
        };
        Ok(format!("coalesce({number}, 0) IN ({})", chosen.join(", ")))
    }
}
