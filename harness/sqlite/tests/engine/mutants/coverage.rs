//! What the mutants stand for, and that their page says so.

use std::collections::BTreeSet;

use mvcheck_model::Rule;
use mvcheck_sqlite::Mutant;
use strum::VariantArray;

const PAGE: &str = include_str!("../../../../../docs/mutants.md");

#[test]
fn every_mutant_has_a_name_and_a_sentence() {
    for &mutant in Mutant::VARIANTS {
        assert_eq!(mutant.to_string().parse(), Ok(mutant));
        assert!(mutant.description().ends_with('.'), "{mutant}");
    }
    assert_eq!(Mutant::EmptiedGroupKept.to_string(), "emptied-group-kept");
}

#[test]
fn every_fault_class_has_a_mutant() {
    let classes: BTreeSet<&str> = Mutant::VARIANTS.iter().filter_map(|mutant| mutant.fault_class()).collect();
    assert_eq!(Vec::from_iter(classes), (1..=30).map(|number| format!("F{number:02}")).collect::<Vec<_>>());
}

#[test]
fn every_law_has_a_mutant() {
    let broken: Vec<Rule> = Mutant::VARIANTS.iter().map(|mutant| mutant.rule().parse().unwrap()).collect();
    let spared: Vec<&Rule> = Rule::VARIANTS.iter().filter(|rule| rule.is_law() && !broken.contains(rule)).collect();
    assert!(spared.is_empty(), "{spared:?}");
}

#[test]
fn there_are_sixty_and_fifteen_need_an_interleaving_or_a_fault() {
    let needs: Vec<&str> = Mutant::VARIANTS.iter().filter_map(|mutant| mutant.needs()).collect();
    assert!(needs.iter().all(|need| ["interleaving", "fault", "race"].contains(need)), "{needs:?}");
    assert!(Mutant::VARIANTS.len() >= 60 && needs.len() >= 15);
}

#[test]
fn the_page_lists_every_mutant() {
    let row = |mutant: &Mutant| {
        let [class, needs] = [mutant.fault_class(), mutant.needs()].map(Option::unwrap_or_default);
        format!("| `{mutant}` | {class} | `{}` | {needs} | {} |\n", mutant.rule(), mutant.description())
    };
    let rows: String = Mutant::VARIANTS.iter().map(row).collect();
    assert!(PAGE.contains(&format!("---|\n{rows}\n")), "the table in docs/mutants.md should have these rows:\n{rows}");
}
