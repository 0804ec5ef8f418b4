//! The statements of a round. [`mvcheck_sql::history`] says why its rows are as they are.

use mvcheck_sql::ast::{Maintenance, Query, Refresh, Statement};
use mvcheck_sql::history::{ITEMS, LoadRelation, Record, RelationShape, Side, Upkeep, counter, item};
use mvcheck_sql::{Capability, Dialect, FullProfile, Speller, Sql, parse};

use crate::choices::Choices;

/// Short enough that jobs run beside everything else.
const SCHEDULE: &str = "START WITH sysdate() NEXT sysdate() + INTERVAL 2 SECOND";

pub(super) struct Workload {
    pub profile: FullProfile,
    /// How writers begin a transaction, which sets its isolation level.
    begin: Vec<Sql>,
    has_schedules: bool,
}

pub(super) fn table_of(side: Side) -> &'static str {
    match side {
        Side::Left => "lefts",
        Side::Right => "rights",
    }
}

/// It is printed in the engine's own dialect.
fn sql(text: &str) -> Sql {
    parse(text, Dialect::default()).expect("the workload is valid SQL").statement.into()
}

impl Workload {
    pub fn new(profile: FullProfile, choices: &mut Choices) -> Self {
        let as_written = |texts: Vec<String>| texts.iter().map(|text| Sql::from_text(text, profile.dialect)).collect();
        let begin = choices
            .pick(Speller::new(&profile, profile.dialect).beginnings())
            .map_or(vec![Statement::Begin.into()], as_written);
        Self { has_schedules: profile.offers(Capability::Schedules) && choices.percent(50), begin, profile }
    }

    pub fn begin_text(&self) -> String {
        let texts: Vec<_> = self.begin.iter().map(|sql| sql.text(self.profile.dialect)).collect();
        texts.join("; ")
    }

    pub fn has_logs(&self) -> bool {
        self.profile.offers(Capability::Logs)
    }

    pub fn is_refreshed(&self) -> bool {
        !self.profile.views[0].maintenance().is_on_write()
    }

    /// Whether each view is to have a unique index, so that it can be refreshed beside its readers.
    pub fn refreshes_concurrently(&self) -> bool {
        self.profile.offers(Capability::ConcurrentRefresh)
            && self.profile.views[0].create.is_none()
            && self.is_refreshed()
    }

    /// A table, and what makes it.
    pub fn table(&self, side: Side) -> (LoadRelation, Vec<Sql>) {
        let name = table_of(side);
        let key = if self.profile.tables.time_column {
            "tm DATETIME NOT NULL, PRIMARY KEY (id, tm)"
        } else {
            "PRIMARY KEY (id)"
        };
        let mut statements = vec![sql(&format!("CREATE TABLE {name} (id INT NOT NULL, w INT, g INT, n INT, {key})"))];
        if self.has_logs() {
            let purge = if self.has_schedules { format!("PURGE {SCHEDULE}") } else { String::new() };
            statements.push(sql(&format!("CREATE MATERIALIZED VIEW LOG ON {name} WITH (w, g, n) {purge}")));
        }
        (self.relation(name, RelationShape::Rows(side), Upkeep::Table, &statements[0]), statements)
    }

    /// Those that the profile's first kind of view admits.
    pub fn shapes(&self) -> Vec<RelationShape> {
        let is_admitted =
            |shape: &RelationShape| self.profile.admits(&self.creation("v", *shape, "").statement, &Default::default());
        [RelationShape::Rows(Side::Right), RelationShape::Totals, RelationShape::Pairs, RelationShape::Groups]
            .into_iter()
            .filter(is_admitted)
            .collect()
    }

    pub fn view(&self, name: &str, shape: RelationShape, choices: &mut Choices) -> (LoadRelation, Vec<Sql>) {
        let is_real_time = self.has_logs() && self.profile.offers(Capability::RealTimeViews) && choices.percent(25);
        let schedule = if self.has_schedules && choices.percent(50) { SCHEDULE } else { "" };
        let options =
            format!("REFRESH FAST {schedule} {}", if is_real_time { "ENABLE ON QUERY COMPUTATION" } else { "" });
        let mut statements = vec![self.creation(name, shape, if self.has_logs() { &options } else { "" })];
        if self.profile.meaning.starts_empty(self.profile.views[0].maintenance()) {
            statements.push(self.refresh(name, false));
        }
        if self.refreshes_concurrently() {
            let key = match shape {
                RelationShape::Rows(_) => "id",
                RelationShape::Totals | RelationShape::Groups => "k",
                RelationShape::Pairs => "id, id2",
            };
            statements.push(sql(&format!("CREATE UNIQUE INDEX {name}_key ON {name} ({key})")));
        }
        let upkeep = if is_real_time || !self.is_refreshed() {
            Upkeep::AlwaysFresh
        } else if self.profile.views[0].maintenance().is_on_demand() && schedule.is_empty() {
            Upkeep::OnDemand
        } else {
            Upkeep::Refreshed
        };
        (self.relation(name, shape, upkeep, &statements[0]), statements)
    }

    fn relation(&self, name: &str, shape: RelationShape, upkeep: Upkeep, creation: &Sql) -> LoadRelation {
        let dialect = self.profile.dialect;
        let spelt = Speller::new(&self.profile, dialect).spell(creation).unwrap_or_default();
        LoadRelation {
            name: name.into(),
            shape,
            upkeep,
            definition: Sql { spelt, ..creation.clone() }.text(dialect).into(),
        }
    }

    fn creation(&self, name: &str, shape: RelationShape, options: &str) -> Sql {
        // Every row is in one bucket, since a refresh need not cover several at once.
        let is_windowed = self.profile.views[0].maintenance() == Maintenance::Windowed;
        let (bucket, label) = if is_windowed { (", date_trunc('day', tm)", " AS bucket") } else { ("", "") };
        let grouped = |key| {
            format!(
                "SELECT {key} AS k, COUNT(*) AS c, COUNT(n) AS cn, SUM(n) AS s{bucket}{label} FROM lefts GROUP BY {key}{bucket}"
            )
        };
        let query = match shape {
            RelationShape::Rows(side) => format!("SELECT id, w, g, n FROM {}", table_of(side)),
            RelationShape::Totals => grouped("w"),
            RelationShape::Groups => grouped("g"),
            RelationShape::Pairs => "SELECT l.id, l.w, l.g, l.n, r.id AS id2, r.w AS w2, r.g AS g2, r.n AS n2 FROM lefts l JOIN rights r ON l.g = r.g".into(),
        };
        sql(&format!("CREATE MATERIALIZED VIEW {name} {options} AS {query}"))
    }

    pub fn refresh(&self, view: &str, concurrently: bool) -> Sql {
        Statement::Refresh(Refresh { concurrently, ..Refresh::new(view.into(), None) }).into()
    }

    pub fn read(&self, relation: &str) -> Sql {
        Statement::Select(Query::star(relation.into())).into()
    }

    /// Without its COMMIT.
    pub fn transaction(&self, writer: usize, number: i64, choices: &mut Choices) -> Vec<Sql> {
        let table = table_of(Side::of(writer));
        let time = if self.profile.tables.time_column { ", TIMESTAMP '2024-01-01 00:00:00'" } else { "" };
        let insert = |[id, w, g, n]: Record| format!("INSERT INTO {table} VALUES ({id}, {w}, {g}, {n}{time})");
        let own = counter(writer, number);
        let count =
            if number == 1 { insert(own) } else { format!("UPDATE {table} SET n = n + 1 WHERE id = {}", own[0]) };
        let mut writes = vec![count, insert(item(writer, number))];
        writes.extend(
            (number > ITEMS).then(|| format!("DELETE FROM {table} WHERE id = {}", item(writer, number - ITEMS)[0])),
        );
        let first = choices.below(writes.len());
        writes.rotate_left(first);
        self.begin.iter().cloned().chain(writes.iter().map(|text| sql(text))).collect()
    }
}
