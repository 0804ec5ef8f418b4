//! Checks the views that a script makes in ClickHouse's own DDL, from the moment at which each is made.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::tokens::{names, starts_with_any, tokenize};
use mvcheck_sql::{Action, Effect, EngineError, Name, Outcome, Sql, Step};

use super::judging::Judging;
use crate::clickhouse::{Comparisons, LEXICON, SystemTables, ViewComparison, has_rows, only_reads};
use crate::schema::execute;

const CHANGED: &str = "a statement has changed its target or its definition";

#[derive(Default)]
pub(super) struct InsertTimeViews {
    /// Each view that is being checked, with its target.
    targets: BTreeMap<Name, Name>,
    generations: usize,
}

impl InsertTimeViews {
    pub fn after(&mut self, session: &mut Judging<'_>, step: &Step, outcome: &Outcome) -> Result<(), EngineError> {
        let (Some(sql), Outcome::Done(_)) = (step.action.sql(), outcome) else { return Ok(()) };
        let tokens = tokenize(&sql.text(session.dialect), LEXICON).0;
        if only_reads(&tokens) || starts_with_any(&tokens, &["optimize", "system"]) {
            return Ok(());
        }
        let is_creation = matches!(Effect::of(sql, session.dialect), Effect::CreateView { .. });
        // A view that reads the target only follows it.
        let own_part =
            tokens.split(|it| it.token.to_string().eq_ignore_ascii_case("select")).next().unwrap_or_default();
        let words: BTreeSet<Name> = names(own_part).collect();
        for (view, _) in
            self.targets.extract_if(.., |view, target| words.contains(&view.without_schema()) || words.contains(target))
        {
            session.judge.set_back(&view, CHANGED);
        }
        if is_creation { self.take_in(session, step) } else { Ok(()) }
    }

    /// A view can be checked if nothing is in its target that mvcheck has not seen being inserted.
    fn take_in(&mut self, session: &mut Judging<'_>, step: &Step) -> Result<(), EngineError> {
        let catalog = SystemTables::read(session.driver.engine())?;
        self.generations += 1;
        let comparisons = Comparisons { catalog: &catalog, frozen: &BTreeSet::new(), generation: self.generations };
        for view in catalog.views().filter(|view| !view.is_refreshable()) {
            let name = catalog.name_of(&view.id);
            let is_unknown = session.judge.views().iter().any(|it| it.name == name && it.unknown_kind.is_some());
            let engine = session.driver.engine();
            if !is_unknown || has_rows(catalog.stored_in(view), engine)? {
                continue;
            }
            let Ok(ViewComparison { set_up, view: kept, .. }) = comparisons.of_view(view, engine)? else { continue };
            let copies: Vec<_> =
                set_up.into_iter().map(|it| execute(engine, &Sql::of_profile(it))).collect::<Result<_, _>>()?;
            if copies.iter().all(Result::is_ok) {
                self.targets.insert(name, Name::new(&catalog.stored_in(view).name));
                session.step(&Step::new(step.connection, Action::Keep(kept.into())))?;
            }
        }
        Ok(())
    }
}
