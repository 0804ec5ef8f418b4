//! Names that need quotes, and aliases that collide. A scenario is generated with plain names, and renamed at its end.

use std::collections::BTreeMap;

use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Action, Name, Sql, Step};

use super::query::spec::output_name;
use super::{Generator, MAIN};

const QUOTED: [&str; 6] = ["unit price", "a-b", "größe", "it's", "1st", "x y"];
const MIXED_CASE: [&str; 6] = ["Orders", "totalAmount", "ShopId", "byDay", "Qty", "lineNo"];
const SCHEMA: &str = "other";

impl Generator<'_> {
    pub(super) fn give_awkward_names(&mut self) {
        let mut names: BTreeMap<Name, Name> = BTreeMap::new();
        let relations = self.tables.iter().map(|it| &it.name).chain(self.views.iter().map(|it| &it.def.name));
        let relations = Vec::from_iter(relations.cloned());
        let others = ["id", "a", "b", "s", "x"].map(Name::new).into_iter().chain((0..3).map(output_name));
        let plain = Vec::from_iter(relations.iter().cloned().chain(others));
        let pools: [(_, &[&str]); 4] = [
            (Construct::QuotedName, &QUOTED),
            (Construct::QuoteInName, if self.uses(Construct::QuotedName) { &["a\"b", "a`b"] } else { &[] }),
            (Construct::MixedCaseName, &MIXED_CASE),
            (Construct::ReservedName, &Name::RESERVED),
        ];
        for (construct, pool) in pools {
            for awkward in pool {
                if self.sometimes(construct, 70) {
                    names.extend(self.choices.pick(&plain).map(|name| (name.clone(), Name::new(awkward))));
                }
            }
        }
        let now = |names: &BTreeMap<Name, Name>, name: &Name| names.get(name).unwrap_or(name).clone();
        if self.uses(Construct::AliasLikeColumn) {
            let mut columns = ["a", "b", "id"].map(Name::new);
            columns.rotate_left(self.choices.below(3));
            for (index, column) in columns.iter().enumerate() {
                names.insert(output_name(index), now(&names, column));
            }
        }
        if self.uses(Construct::AliasLikeTable) {
            for (alias, relation) in ["x", "y"].into_iter().zip(relations.iter().rev()) {
                names.insert(alias.into(), now(&names, relation));
            }
        }
        if let ([first, second, ..], true) = (&self.tables[..], self.uses(Construct::SecondSchema)) {
            names.insert(second.name.clone(), now(&names, &first.name).in_schema(&SCHEMA.into()));
            self.steps.insert(0, Step::new(MAIN, Action::Execute(Sql::opaque(format!("CREATE SCHEMA {SCHEMA}")))));
        }
        for step in self.steps.iter_mut().filter(|_| !names.is_empty()) {
            step.rename(&mut |name| *name = now(&names, name));
        }
    }
}
