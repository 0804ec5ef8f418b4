//! Follows the [kept views](KeptView), whose reads and refreshes are known by their very words.

use mvcheck_sql::ast::Statement;
use mvcheck_sql::{Connection, Effect, KeptView, Name, Outcome, Sql, Step};

use super::definition::WrittenDefinition;
use super::names::Binding;
use super::{TrackedView, ViewCatalog};

impl ViewCatalog {
    /// A view that was of no known kind is the same view still.
    pub(super) fn keep(&mut self, connection: Connection, view: &KeptView) -> Effect {
        let dialect = self.meaning.dialect;
        let name = view.name(dialect);
        let tracked = TrackedView::new(&name, WrittenDefinition::of_kept(view, dialect));
        let same = self.names.get(&name).map(|it| it.index).filter(|it| self.views[*it].unknown_kind.is_some());
        let index = same.unwrap_or(self.views.len());
        self.views.splice(index..self.views.len().min(index + 1), [tracked]);
        self.due.insert(index);
        self.bind(
            connection,
            &name,
            Some(Binding { index, qualified_name: view.relation.clone(), is_query_outdated: false }),
        );
        Effect::CreateView { name, if_not_exists: false }
    }

    fn kept(&self) -> impl Iterator<Item = (&Name, &KeptView)> {
        self.live().filter_map(|(name, view)| Some((name, view.definition.kept.as_deref()?)))
    }

    pub fn kept_view_read_by(&self, sql: &Sql) -> Option<&Name> {
        self.kept().find(|(_, view)| view.is_read_by(sql, self.meaning.dialect)).map(|(name, _)| name)
    }

    /// `None` unless the step reads, recomputes, refreshes or merges a kept view.
    pub fn effect_on_kept(&self, step: &Step) -> Option<Effect> {
        self.kept_effect(step.action.sql()?)
    }

    pub fn effect_of(&self, sql: &Sql) -> Effect {
        self.kept_effect(sql).unwrap_or_else(|| Effect::of(sql, self.meaning.dialect))
    }

    fn kept_effect(&self, sql: &Sql) -> Option<Effect> {
        if let Statement::Housekeeping(work) = &sql.statement {
            let mut merged = self
                .live()
                .map(|(_, it)| &it.definition)
                .filter(|it| it.kept.as_ref().is_some_and(|it| it.read.is_some()));
            return merged.any(|it| it.words.contains(&work.object)).then_some(Effect::Housekeeping);
        }
        sql.user_text.as_ref()?;
        self.kept().find_map(|(name, view)| match view.is_refreshed_by(sql) {
            true => Some(Effect::Refresh { name: name.clone(), is_whole: true }),
            false => {
                (view.is_recomputed_by(sql) || view.is_read_by(sql, self.meaning.dialect)).then_some(Effect::Query)
            }
        })
    }

    /// One statement may refresh several.
    pub(super) fn refreshed_by(&self, sql: &Sql) -> Vec<Name> {
        self.kept().filter(|(_, view)| view.is_refreshed_by(sql)).map(|(name, _)| name.clone()).collect()
    }

    /// Without transactions, a write that fails may have reached some tables and not others.
    pub(super) fn follow_setbacks(&mut self, effect: &Effect, outcome: &Outcome) {
        if let (Effect::Write, Outcome::Failed(error), false) = (effect, outcome, self.has_atomic_writes) {
            for view in self.views.iter_mut().filter(|it| it.definition.kept.is_some()) {
                view.setback.get_or_insert_with(|| format!("a write failed, perhaps in part: {error}"));
            }
        }
    }

    pub fn set_back(&mut self, name: &Name, why: &str) {
        self.view_mut(name).into_iter().for_each(|view| _ = view.setback.get_or_insert_with(|| why.into()));
    }
}
