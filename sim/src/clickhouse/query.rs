//! What a view's query does. It goes by tokens, in the form in which ClickHouse prints a query back.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::tokens::{
    Cursor, Token, TokenWithSpan, find_outermost, has_any, names, select_list, starts_with_any, tokenize, with_depths,
};

use super::catalog::Id;
use super::lexicon::LEXICON;

#[rustfmt::skip]
const COMBINATORS: [&str; 10] =
    ["simplestate", "state", "merge", "if", "array", "map", "ornull", "ordefault", "distinct", "foreach"];
/// Their results depend neither on the order of the rows nor on how the rows were split, as long as those are few.
#[rustfmt::skip]
const DEFINITE: &[&str] = &[
    "count", "sum", "sumwithoverflow", "sumcount", "summappedarrays", "min", "minmappedarrays", "max", "maxmappedarrays",
    "avg", "avgweighted", "uniq", "uniqexact", "uniqcombined", "uniqcombined64", "uniqhll12", "uniqtheta", "quantile",
    "quantiles", "median", "quantileexact", "quantilesexact", "groupbitand", "groupbitor", "groupbitxor", "groupbitmap",
    "varpop", "varsamp", "stddevpop", "stddevsamp", "groupuniqarray",
];
const VOLATILE: [&str; 6] = ["now", "today", "yesterday", "rand", "generate", "rownumberin"];

/// One output of the query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Output {
    /// Each row has its own value.
    Scalar,
    Constant,
    /// Such as `now()`.
    Volatile,
    /// Just this aggregate, perhaps cast. It is in lower case and without its combinators.
    Aggregate(String),
    /// An expression over aggregates.
    Computed,
}

pub(super) struct Shape {
    pub outputs: BTreeMap<String, Output>,
    pub is_grouped: bool,
    pub has_having: bool,
    /// Its rows over several blocks are not those over their union, however they are merged.
    pub is_by_block: bool,
    pub joins: bool,
}

/// The aggregate that a function is, with combinators or without.
pub(super) fn aggregate_in(function: &str, aggregates: &BTreeSet<String>) -> Option<String> {
    let mut name = function.to_ascii_lowercase();
    while !aggregates.contains(&name) {
        name.truncate(COMBINATORS.iter().find_map(|it| name.strip_suffix(it))?.len());
    }
    // The combinator makes it another function.
    Some(if function.contains("Distinct") { "uniqexact".into() } else { name })
}

pub(super) fn is_definite(aggregate: &str) -> bool {
    DEFINITE.contains(&aggregate)
}

/// Each call, with the depth of its parentheses.
fn calls(tokens: &[TokenWithSpan]) -> impl Iterator<Item = (usize, String)> {
    let called = with_depths(tokens).zip(tokens.iter().skip(1)).filter(|(_, next)| next.token == Token::LParen);
    called.filter_map(|((depth, it), _)| Some((depth, names(std::slice::from_ref(it)).next()?.to_string())))
}

pub(super) fn aggregates_of(query: &str, aggregates: &BTreeSet<String>) -> Vec<String> {
    calls(&tokenize(query, LEXICON).0).filter_map(|(_, name)| aggregate_in(&name, aggregates)).collect()
}

fn output_of(expr: &[TokenWithSpan], aggregates: &BTreeSet<String>) -> Output {
    let called: Vec<(usize, String)> = calls(expr).collect();
    let found: Vec<_> = called.iter().filter_map(|(depth, it)| Some((*depth, aggregate_in(it, aggregates)?))).collect();
    let is_cast = |name: &str| name == "CAST" || ["toInt", "toUInt", "toFloat"].iter().any(|it| name.starts_with(it));
    match &found[..] {
        _ if called.iter().any(|(_, it)| VOLATILE.iter().any(|word| it.to_ascii_lowercase().starts_with(word))) => {
            Output::Volatile
        }
        [] if names(expr).next().is_none() => Output::Constant,
        [] => Output::Scalar,
        _ if has_any(expr, &["select", "over"]) => Output::Scalar,
        [(depth, aggregate)] => {
            let mut around = with_depths(expr).filter(|(at, _)| at <= depth).map(|(_, it)| &it.token);
            let is_bare = around.all(|token| match token {
                Token::Word(word) => is_cast(&word.value) || aggregate_in(&word.value, aggregates).is_some(),
                other => matches!(other, Token::LParen | Token::RParen | Token::Comma | Token::SingleQuotedString(_)),
            });
            if is_bare { Output::Aggregate(aggregate.clone()) } else { Output::Computed }
        }
        _ => Output::Computed,
    }
}

impl Shape {
    pub fn of(query: &str, aggregates: &BTreeSet<String>) -> Self {
        let tokens = tokenize(query, LEXICON).0;
        let items = select_list(&tokens);
        let named =
            items.iter().filter_map(|it| Some((names(std::slice::from_ref(it.name?)).next()?.to_string(), it.expr)));
        let exprs: BTreeMap<String, &[TokenWithSpan]> = named.collect();
        let mut outputs: BTreeMap<_, _> =
            exprs.iter().map(|(name, expr)| (name.clone(), output_of(expr, aggregates))).collect();
        // An output may use another's alias.
        for (name, expr) in exprs.iter().cycle().take(2 * exprs.len()) {
            let mut used = names(expr).filter(|it| it.as_str() != name).filter_map(|it| outputs.get(it.as_str()));
            let inherited = used.find(|it| !matches!(it, Output::Scalar | Output::Constant)).cloned();
            match inherited.filter(|_| outputs[name] == Output::Scalar) {
                Some(Output::Volatile) => outputs.insert(name.clone(), Output::Volatile),
                Some(_) => outputs.insert(name.clone(), Output::Computed),
                None => None,
            };
        }
        let has_outermost = |phrases| find_outermost(&tokens, phrases).is_some();
        let is_inner_grouping = |((depth, _), at): ((usize, _), usize)| {
            depth > 0 && starts_with_any(&tokens[at..], &["group by", "select distinct"])
        };
        let aggregates_at_top = outputs.values().any(|it| matches!(it, Output::Aggregate(_) | Output::Computed));
        let select_list_end = find_outermost(&tokens, &["from"]).unwrap_or(0);
        let has_inner_aggregate =
            calls(&tokens[select_list_end..]).any(|(depth, it)| depth > 0 && aggregate_in(&it, aggregates).is_some());
        Self {
            is_grouped: aggregates_at_top || has_outermost(&["group by", "select distinct"]),
            has_having: has_outermost(&["having"]),
            is_by_block: has_any(&tokens, &["limit", "over", "right join", "full outer join", "union distinct"])
                || with_depths(&tokens).zip(0..).any(is_inner_grouping)
                || (has_inner_aggregate && !has_outermost(&["having"])),
            joins: has_any(&tokens, &["inner join", "left join", "cross join", "in ( select", "in ( (", ", ( select"]),
            outputs,
        }
    }
}

/// The query, with the table of the same name in another database wherever it reads this one.
pub(super) fn reading_from(query: &str, table: &Id, database: &str) -> String {
    let tokens = tokenize(query, LEXICON).0;
    let mut cursor = Cursor::new(query);
    let (mut changed, mut copied) = (String::new(), 0);
    for at in (0..tokens.len()).filter(|at| Id::at(&tokens[*at..]).as_ref() == Some(table)) {
        changed += &query[copied..cursor.seek(tokens[at].span.start)];
        changed += database;
        copied = cursor.seek(tokens[at].span.end);
    }
    changed + &query[copied..]
}

/// A projection's query has no FROM.
pub(super) fn over_table(projection: &str, table: &Id) -> String {
    let tokens = tokenize(projection, LEXICON).0;
    let end = find_outermost(&tokens, &["group by", "order by"]);
    let at = end.map_or(projection.len(), |at| Cursor::new(projection).seek(tokens[at].span.start));
    format!("{} FROM {table} {}", projection[..at].trim_end(), &projection[at..]).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_is_told_from_its_tokens() {
        let aggregates = ["sum", "count", "avg", "uniq"].map(String::from).into();
        let query = "SELECT toDate(ts) AS day, 1 AS one, now() AS at, toUInt32(countIf(a > 1)) AS n, \
                     uniqState(b) AS users, sum(a) AS total, total / n AS mean, sum(a) / 100 AS cents FROM test.t GROUP BY day";
        let shape = Shape::of(query, &aggregates);
        let aggregate = |name: &str| Output::Aggregate(name.into());
        for (name, output) in [
            ("day", Output::Scalar),
            ("one", Output::Constant),
            ("at", Output::Volatile),
            ("n", aggregate("count")),
            ("users", aggregate("uniq")),
            ("mean", Output::Computed),
            ("cents", Output::Computed),
        ] {
            assert_eq!(shape.outputs[name], output, "{name}");
        }
        assert!(shape.is_grouped && !shape.is_by_block);
    }
}
