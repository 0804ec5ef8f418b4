//! Passes that give back plain names: in place of those that need quotes, and of aliases that collide.

use std::collections::BTreeSet;

use mvcheck_sql::ast::{Expr, ExprKind, From, Item, Query, Statement};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Name, Scenario};

use super::edit::{edited, statements, tables};
use super::set_up;
use crate::judge::Failure;

pub(super) fn plainer_names(failure: &Failure) -> Vec<Scenario> {
    let scenario = failure.scenario();
    let awkward = awkward_names(&scenario);
    let one_by_one = awkward.iter().map(|own| with_plain_names(&scenario, |name| name == own));
    let all = with_plain_names(&scenario, |_| true);
    [with_plain_aliases(&all), all, with_plain_aliases(&scenario)].into_iter().chain(one_by_one).collect()
}

/// None in a user's schema, whose statements are not mvcheck's to change.
fn awkward_names(scenario: &Scenario) -> BTreeSet<Name> {
    let mut names = BTreeSet::new();
    for mut step in scenario.steps.iter().filter(|_| set_up::steps(scenario).next().is_none()).cloned() {
        step.rename(&mut |name| names.extend(Construct::of_name(name).map(|_| name.clone())));
    }
    names
}

pub(crate) fn with_plain_names(scenario: &Scenario, is_chosen: impl Fn(&Name) -> bool) -> Scenario {
    let mut taken = BTreeSet::new();
    let mut renamed = scenario.clone();
    renamed.steps.iter_mut().for_each(|step| step.rename(&mut |name| _ = taken.insert(name.clone())));
    let free = (1..).map(|number| Name::from(format!("n{number}"))).filter(|name| !taken.contains(name));
    for (awkward, plain) in awkward_names(scenario).into_iter().filter(is_chosen).zip(free) {
        for step in &mut renamed.steps {
            step.rename(&mut |name| {
                if *name == awkward {
                    *name = plain.clone();
                }
            });
        }
    }
    renamed
}

/// No output is then called as some other column is, and no table as some other table or view is.
pub(crate) fn with_plain_aliases(scenario: &Scenario) -> Scenario {
    let columns: BTreeSet<&Name> = tables(scenario).flat_map(|it| &it.columns).map(|column| &column.name).collect();
    let relations: BTreeSet<&Name> = statements(scenario).filter_map(|(_, statement)| statement.subject()).collect();
    edited(scenario, |_, statement| {
        let Some(query) = statement.query_mut() else { return };
        query.walk_mut(&mut |part| rename_sources(part, &relations));
        let renamed = rename_outputs(query, &columns);
        if let Statement::CreateView(view) = statement {
            for (old, new) in renamed {
                view.partitioned_by.iter_mut().filter(|key| key.column == old).for_each(|key| key.column = new.clone());
            }
        }
    })
}

/// Returns each old name with its new one.
fn rename_outputs(query: &mut Query, columns: &BTreeSet<&Name>) -> Vec<(Name, Name)> {
    let mut renamed = Vec::new();
    for item in &mut query.first_select_mut().items {
        if let Item::Expr { expr, alias: Some(alias) } = item
            && columns.contains(alias)
            && expr.as_column().is_none_or(|column| column.name != *alias)
        {
            let plain = Name::from(format!("o{}", renamed.len()));
            renamed.push((std::mem::replace(alias, plain.clone()), plain));
        }
    }
    for key in &mut query.order_by {
        if let Some((_, new)) = renamed.iter().find(|(old, _)| key.expr == Expr::column(old.clone())) {
            key.expr = Expr::column(new.clone());
        }
    }
    renamed
}

fn rename_sources(query: &mut Query, relations: &BTreeSet<&Name>) {
    let sources = query.as_select_mut().into_iter().flat_map(|it| &mut it.from).flat_map(From::sources_mut);
    let colliding = sources.filter_map(|source| source.alias.as_mut()).filter(|alias| relations.contains(&**alias));
    let plain = |(index, alias): (usize, &mut Name)| {
        let new = Name::from(format!("r{index}"));
        (std::mem::replace(alias, new.clone()), new)
    };
    for (old, new) in Vec::from_iter(colliding.enumerate().map(plain)) {
        query.walk_mut(&mut |part| {
            for root in part.exprs_mut() {
                root.walk_mut(&mut |expr| match &mut expr.kind {
                    ExprKind::Column(column) if column.table.as_ref() == Some(&old) => column.table = Some(new.clone()),
                    _ => {}
                });
            }
        });
    }
}
