//! Picks one of the profile's kinds of view, and builds a view in a shape that the kind admits.

use mvcheck_sql::Sql;
use mvcheck_sql::ast::{Maintenance, Statement};
use mvcheck_sql::profile::{Construct, Variants, ViewKind};

use super::view::GeneratedView;
use crate::generate::Generator;
use crate::generate::query::spec::QuerySpec;
use crate::generate::query::term::Term;

/// How many queries are drawn in search of one that the kind admits.
const DRAWS_MAX: usize = 30;

impl Generator<'_> {
    pub(crate) fn any_admitted_view(&mut self) -> Option<GeneratedView> {
        let kinds = &self.profile.views;
        let has_tables = |kind: &ViewKind| {
            kind.partitioned_by.is_none_or(|by| self.tables.iter().any(|it| it.is_partitioned_by(by)))
        };
        let weight = |kind: &ViewKind| if has_tables(kind) { kind.weight.get().into() } else { 0 };
        let weights: Vec<(usize, usize)> = kinds.values().map(weight).zip(0..).collect();
        let kind = if weights == [(1, 0)] { 0 } else { self.choices.weighted(&weights)? };
        self.swarm.mask(Some(&kinds[kind]), self.profile);
        let is_for_rewrite = !self.profile.rewrite.declines.is_empty() && self.choices.percent(80);
        let draw = |generator: &mut Self| (0..DRAWS_MAX).find_map(|_| generator.admitted_view(kind, is_for_rewrite));
        let view = self.most_promising(draw, |generator, experience, view| {
            let query = generator.without_table_alias(view.def.query.clone());
            experience.novelty(&query) * if is_for_rewrite { experience.chance_of_rewrite(&query) } else { 100 } / 100
        });
        self.swarm.mask(None, self.profile);
        view
    }

    fn admitted_view(&mut self, kind: usize, is_for_rewrite: bool) -> Option<GeneratedView> {
        let names_used = self.names_used;
        let view = self.any_view_definition(kind);
        let creation = self.creation(&view);
        let is_admitted = self.profile.admits(&creation.statement, &creation.variants)
            && self.is_quick(&creation.statement)
            && !(is_for_rewrite && self.is_declined(&view.def.query));
        if !is_admitted {
            self.names_used = names_used;
        }
        is_admitted.then_some(view)
    }

    /// The statement names the view's kind only if its definition does not tell.
    pub(crate) fn creation(&self, view: &GeneratedView) -> Sql {
        let mut sql = Sql::from(Statement::CreateView(view.def.clone()));
        let (own, _) = self.profile.views.get_index(view.kind).expect("it is one of the profile's kinds");
        if self.profile.kind_of(&view.def, &sql.variants).is_some_and(|(told, _)| told != own) {
            sql.variants.0.insert(Variants::KIND.into(), own.to_string());
        }
        sql
    }

    /// What a definition says of its maintenance, so that it means the same with the profile and without.
    pub(crate) fn stated_maintenance(&self, kind: &ViewKind) -> Option<Maintenance> {
        let own = kind.maintenance();
        let is_own = |other: Maintenance| other == own || (other.is_on_demand() && own.is_on_demand());
        let defaults = [self.profile.meaning.default_maintenance, self.options.dialect.default_maintenance()];
        let by_partition = self.profile.meaning.partitioned_maintenance.filter(|_| kind.partitioned_by.is_some());
        (!defaults.into_iter().chain(by_partition).all(is_own)).then_some(own)
    }

    /// Adds what the kind must select or sort by.
    pub(crate) fn complete_for(&mut self, kind: &ViewKind, spec: &mut QuerySpec) {
        let query = spec.query();
        let select = query.first_select();
        let constructs = Construct::of_query(&query);
        let is_lacking = |construct| {
            kind.without.iter().any(|it| it.constructs.contains(&construct) && it.constructs.is_subset(&constructs))
        };
        let needed = [
            (Construct::UnselectedJoinKey, select.join_keys()),
            (Construct::UnselectedExistsKey, select.exists_keys()),
        ];
        let is_ungrouped = spec.keys.is_none();
        for (_, keys) in needed.into_iter().filter(|(construct, _)| is_ungrouped && is_lacking(*construct)) {
            let terms: Vec<Term> = spec.columns.iter().filter(|column| keys.contains(&&column.expr)).cloned().collect();
            for term in terms {
                spec.output(term);
            }
        }
        if kind.requires.contains(&Construct::OrderBy) {
            spec.order = vec![(self.choices.below(spec.outputs.len()), false)];
        }
    }
}
