//! The two queries that must agree for a view: one over its target, and one over the rows that it should have added.
//!
//! Both merge their rows in the same way. They group by the columns that the view means to keep apart, and combine each
//! of the others as the target's engine or the column's type says.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mvcheck_sql::KeptView;
use mvcheck_sql::tokens::{Cursor, Token, names, split_at_commas, tokenize};

use super::catalog::{Id, ListedColumn, ListedTable, quoted};
use super::columns::{is_number, parameters_of};
use super::lexicon::LEXICON;
use super::query::{Output, Shape, aggregate_in, is_definite};

pub(crate) struct ViewComparison {
    /// What makes mvcheck's copies. Running a statement twice does no harm.
    pub set_up: Vec<String>,
    pub view: KeptView,
    /// What ClickHouse documents for such a view, and what is not compared.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Merging {
    /// Every row stays.
    None,
    Summing,
    Aggregating,
    Replacing,
}

enum ColumnRole {
    Dimension,
    /// With the expression that combines its values.
    Measure(String),
    Skipped,
}

/// One view of a target.
pub(super) struct Feed {
    pub shape: Shape,
    /// The type of each output.
    pub types: BTreeMap<String, String>,
    /// Its rows come whole, from a refresh.
    pub is_refreshed: bool,
    /// Gives the rows that it should have added.
    pub query: String,
}

pub(super) struct TargetTable<'a> {
    pub table: &'a ListedTable,
    pub name: &'a str,
    pub merging: Merging,
    pub feeds: Vec<Feed>,
    pub aggregates: &'a BTreeSet<String>,
}

impl TargetTable<'_> {
    pub fn compare(&self, from: &Id, view: &str, mut comparison: ViewComparison) -> Result<ViewComparison, String> {
        let is_given = |column: &&ListedColumn| match column.default_kind.as_str() {
            "" => self.feeds.iter().any(|feed| feed.types.contains_key(&column.name)),
            kind => kind == "DEFAULT" && self.feeds.iter().all(|feed| feed.types.contains_key(&column.name)),
        };
        let (mut dimensions, mut measures, mut compared, mut skipped) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut folded = Vec::new();
        let mut suspicions = Vec::from_iter(comparison.view.suspicion.take());
        for column in self.table.columns.iter().filter(is_given) {
            let name = quoted(&column.name);
            let role = self.role(column);
            suspicions.extend(self.suspicion(column, &role));
            folded.extend(self.is_folded(column, &role).then_some(&column.name));
            match role {
                // Such values cannot be grouped by.
                ColumnRole::Dimension if ["JSON", "Dynamic", "Variant"].iter().any(|it| column.ty.contains(it)) => {
                    dimensions.push(format!("toString({name})"))
                }
                ColumnRole::Dimension => dimensions.push(name),
                ColumnRole::Measure(combined) => measures.push(combined),
                ColumnRole::Skipped => {
                    skipped.push(column.name.as_str());
                    continue;
                }
            }
            compared.push(column);
        }
        if !folded.is_empty() {
            let (table, folded) = (self.name, folded.iter().join(", "));
            suspicions
                .push(format!("the sort key of {table} lacks {folded}, so a merge folds different rows into one"));
        }
        if compared.is_empty() {
            return Err("each of its columns depends on the clock or on the order of the rows".into());
        } else if !skipped.is_empty() {
            let skipped = skipped.join(", ");
            comparison
                .remarks
                .push(format!("not compared, since the order of rows or the clock may decide them: {skipped}"));
        }
        suspicions.extend(
            self.feeds.iter().any(|it| it.shape.has_having).then(|| "its HAVING sees one insert at a time".into()),
        );
        if self.merging == Merging::None && !self.is_grouped() {
            measures.push("count()".into());
        }

        let outputs = dimensions.iter().chain(&measures).join(", ");
        let mut merged =
            if dimensions.is_empty() { String::new() } else { format!(" GROUP BY {}", dimensions.join(", ")) };
        // A merge drops a row whose sums are all 0.
        let sums = compared
            .iter()
            .filter(|it| self.is_summed(it))
            .map(|it| format!("sum({}) != 0", quoted(&it.name)))
            .join(" OR ");
        if !sums.is_empty() && !self.table.columns.iter().any(|it| it.ty.contains("AggregateFunction")) {
            merged += &format!(" HAVING {sums}");
        }
        let fed = self.feeds.iter().map(|feed| self.as_stored(feed, &compared)).join(" UNION ALL ");
        let last = if self.merging == Merging::Replacing { " FINAL" } else { "" };
        comparison.view.read = Some(format!("SELECT {outputs} FROM {from} AS {}{last}{merged}", quoted(view)));
        comparison.view.query = format!("SELECT {outputs} FROM ({fed}){merged}");
        comparison.view.suspicion = (!suspicions.is_empty()).then(|| suspicions.join("; "));
        comparison.set_up = comparison.set_up.into_iter().unique().collect();
        Ok(comparison)
    }

    /// The feed's rows in the target's types. A sum keeps its own, so that a column that is too narrow shows.
    fn as_stored(&self, feed: &Feed, columns: &[&ListedColumn]) -> String {
        let value = |column: &&ListedColumn| {
            let (name, ty) = (quoted(&column.name), column.ty.replace('\\', "\\\\").replace('\'', "''"));
            match feed.types.get(&column.name) {
                None => format!("defaultValueOfTypeName('{ty}') AS {name}"),
                Some(own) if *own == column.ty || (self.is_summed(column) && self.feeds.len() == 1) => name,
                Some(own) if own.contains("Nullable") && !ty.contains("Nullable") && !ty.contains("Aggregate") => {
                    format!("accurateCastOrDefault({name}, '{ty}') AS {name}")
                }
                Some(_) => format!("CAST({name}, '{ty}') AS {name}"),
            }
        };
        let values: Vec<String> = columns.iter().map(value).collect();
        match self.feeds.len() == 1 && values.iter().all(|it| !it.contains(" AS ")) {
            true => feed.query.clone(),
            false => format!("SELECT {} FROM ({})", values.join(", "), feed.query),
        }
    }

    fn is_grouped(&self) -> bool {
        self.feeds.iter().any(|feed| feed.shape.is_grouped)
    }

    /// Of what the feeds give the column, that which asks the most of a merge.
    fn output(&self, column: &ListedColumn) -> &Output {
        let outputs = self.feeds.iter().map(|feed| feed.shape.outputs.get(&column.name).unwrap_or(&Output::Scalar));
        let rank = |it: &&Output| {
            [
                matches!(it, Output::Volatile),
                matches!(it, Output::Computed | Output::Aggregate(_)),
                matches!(it, Output::Scalar),
            ]
        };
        outputs.max_by_key(rank).unwrap_or(&Output::Scalar)
    }

    fn is_summed(&self, column: &ListedColumn) -> bool {
        let listed = self.table.engine_parameters();
        self.merging == Merging::Summing
            && is_number(&column.ty)
            && !column.is_in_key
            && (listed.is_empty() || listed.contains(&column.name))
    }

    /// Rather than only some expression of it.
    fn is_sorted_by(&self, column: &ListedColumn) -> bool {
        let tokens = tokenize(&self.table.sorting_key, LEXICON).0;
        split_at_commas(&tokens).any(|key| key.len() == 1 && names(key).any(|it| it.as_str() == column.name))
    }

    fn role(&self, column: &ListedColumn) -> ColumnRole {
        let name = quoted(&column.name);
        let combined = |function: &str| match column.ty.contains("Float32") && is_number(&column.ty) {
            true => ColumnRole::Measure(format!("toFloat32({function}({name}))")),
            false => ColumnRole::Measure(format!("{function}({name})")),
        };
        let is_replaced = self.feeds.iter().all(|feed| feed.is_refreshed);
        match (self.output(column), self.merging) {
            (Output::Volatile, _) => ColumnRole::Skipped,
            _ if let Some(role) = self.role_of_state(column) => role,
            // A nested table whose name ends so is summed by its keys.
            (_, Merging::Summing) if column.name.contains("Map.") => ColumnRole::Skipped,
            (Output::Aggregate(it), _) if !is_definite(it) => ColumnRole::Skipped,
            (Output::Scalar, _) if self.is_summed(column) && self.is_grouped() => ColumnRole::Dimension,
            _ if self.is_summed(column) => combined("sum"),
            (Output::Aggregate(_) | Output::Computed, Merging::None) if is_replaced => ColumnRole::Dimension,
            (Output::Aggregate(it), Merging::Replacing)
                if it == "max" && self.table.engine_parameters().first() != Some(&column.name) =>
            {
                ColumnRole::Skipped
            }
            (Output::Aggregate(it), _) if ["min", "max"].contains(&&**it) => combined(it),
            (Output::Aggregate(it), _) if ["sum", "count"].contains(&&**it) && is_number(&column.ty) => combined("sum"),
            (Output::Aggregate(_) | Output::Computed, _) => ColumnRole::Skipped,
            (_, Merging::None) => ColumnRole::Dimension,
            (_, Merging::Summing | Merging::Aggregating) if self.is_grouped() => ColumnRole::Dimension,
            _ if self.is_sorted_by(column) => ColumnRole::Dimension,
            _ if self.table.engine_parameters().first() == Some(&column.name) && self.merging == Merging::Replacing => {
                combined("max")
            }
            _ => ColumnRole::Skipped,
        }
    }

    /// `None` unless the column's type names the aggregate that merges it.
    fn role_of_state(&self, column: &ListedColumn) -> Option<ColumnRole> {
        let simple = parameters_of("SimpleAggregateFunction", &column.ty);
        let parameters = simple.or(parameters_of("AggregateFunction", &column.ty))?;
        let tokens = tokenize(parameters, LEXICON).0;
        // The version of its state may come first.
        let call =
            split_at_commas(&tokens).find(|it| matches!(it.first().map(|it| &it.token), Some(Token::Word(_))))?;
        let mut cursor = Cursor::new(parameters);
        let (function, levels) = (cursor.text_of(&call[..1])?, cursor.text_of(&call[1..]).unwrap_or_default());
        let merge = if simple.is_some() { "" } else { "Merge" };
        let merged = format!("{function}{merge}{levels}({})", quoted(&column.name));
        Some(match aggregate_in(function, self.aggregates).filter(|it| is_definite(it)).as_deref() {
            None => ColumnRole::Skipped,
            Some("groupuniqarray") if levels.is_empty() => ColumnRole::Measure(format!("arraySort({merged})")),
            Some("groupuniqarray") => ColumnRole::Skipped,
            Some(_) => ColumnRole::Measure(merged),
        })
    }

    /// Whether the view keeps rows apart by it, and a merge does not.
    fn is_folded(&self, column: &ListedColumn, role: &ColumnRole) -> bool {
        matches!((role, self.output(column)), (ColumnRole::Dimension, Output::Scalar))
            && self.merging != Merging::None
            && !column.is_in_key
    }

    /// What in the column's definition would explain wrong rows.
    fn suspicion(&self, column: &ListedColumn, role: &ColumnRole) -> Option<String> {
        let name = &column.name;
        let kept_by = parameters_of("SimpleAggregateFunction", &column.ty).and_then(|it| it.split(',').next());
        let what = match self.output(column) {
            Output::Aggregate(it) => it.as_str(),
            Output::Computed => "result",
            _ => return None,
        };
        let adds_up = self.is_summed(column) || kept_by == Some("sum");
        match role {
            ColumnRole::Measure(_) if adds_up && !["sum", "count"].contains(&what) => {
                Some(format!("{name} adds up the {what} of each insert"))
            }
            ColumnRole::Measure(_) if let Some(kept @ ("min" | "max")) = kept_by.filter(|it| *it != what) => {
                Some(format!("{name} keeps the {kept} of each insert's {what}"))
            }
            ColumnRole::Measure(_) if adds_up && ["Int8", "Int16"].iter().any(|it| column.ty.contains(it)) => {
                Some(format!("{name} is summed as a {}, which soon wraps around", column.ty))
            }
            ColumnRole::Measure(_)
                if !adds_up
                    && self.merging != Merging::None
                    && !column.ty.contains("AggregateFunction")
                    && !column.is_in_key =>
            {
                let is_version = self.merging == Merging::Replacing && what == "max";
                (!is_version).then(|| format!("a merge keeps the {what} of only one insert in {name}"))
            }
            _ => None,
        }
    }
}
