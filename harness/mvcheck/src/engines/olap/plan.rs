//! Reading EXPLAIN.

use mvcheck_sql::{Dialect, Name};

/// The materialized views that a plan reads, sorted.
pub fn views(plan: &str, dialect: Dialect) -> Vec<Name> {
    let lines = plan.lines().map(|line| line.trim_matches([' ', '|', ',']));
    let mut views: Vec<Name> =
        if dialect == Dialect::Doris { chosen(lines).collect() } else { scanned(lines).collect() };
    views.sort();
    views.dedup();
    views
}

/// Doris marks each candidate, as in `internal.db.v chose`, `… not chose` or `… fail`. Some builds list them instead,
/// after `Names:` under a heading.
fn chosen<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Name> {
    let mut previous = "";
    let paths = lines.flat_map(move |line| {
        let is_under_heading =
            std::mem::replace(&mut previous, line).starts_with("MaterializedViewRewriteSuccessAndChose");
        let listed = line.strip_prefix("Names:").filter(|_| is_under_heading).into_iter().flat_map(|it| it.split(','));
        let marked =
            line.split(',').filter_map(|it| it.trim().strip_suffix(" chose")).filter(|it| !it.ends_with(" not"));
        listed.chain(marked)
    });
    paths.filter_map(|path| path.trim().rsplit(['.', '#']).next().map(Name::from))
}

/// In StarRocks a scan has `TABLE: v`, and some lines later `MaterializedView: true`.
fn scanned<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = Name> {
    let mut table = None;
    lines.filter_map(move |line| {
        table = line.strip_prefix("TABLE: ").or(table);
        table.take_if(|_| line == "MaterializedView: true").map(Name::from)
    })
}
