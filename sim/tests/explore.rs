//! The counts are pinned, so that a change which shrinks the space being explored cannot pass unseen.

use mvcheck_model::gc::Variant;
use mvcheck_model::maintenance::Misstep;
use mvcheck_sim::explore::{Connections, Exploration, GcCase, explore_maintenance};

/// Each broken property, with its counterexample.
fn broken(exploration: &Exploration) -> Vec<(&str, &[String])> {
    let properties = exploration.properties.iter();
    properties.filter_map(|it| Some((it.name, it.counterexample.as_deref()?))).collect()
}

#[test]
fn the_described_task_keeps_every_property() {
    let explorations = [(1, 2, 2), (2, 3, 1)].map(|(batch_size, logs_max, faults_max)| {
        GcCase { variant: Variant::Described, batch_size, logs_max, faults_max }.explore()
    });
    for exploration in &explorations {
        assert_eq!(broken(exploration), []);
    }
    assert_eq!(explorations.map(|it| it.states), [7223, 11147]);
}

fn assert_breaks(variant: Variant, states: usize, property: &str, steps: usize, last: &str) {
    let exploration = GcCase { variant, batch_size: 2, logs_max: 2, faults_max: 1 }.explore();
    let [(name, counterexample)] = broken(&exploration)[..] else { panic!("{exploration:#?}") };
    assert_eq!((exploration.states, name, counterexample.len()), (states, property, steps), "{counterexample:#?}");
    assert_eq!(counterexample[steps - 1], last);
    assert!(exploration.properties.iter().all(|it| it.is_as_expected()));
}

#[test]
fn without_waiting_for_the_schema_a_live_log_is_collected() {
    let last = "the task collects log 1, which is live, and ends the tick in SUCCESS";
    assert_breaks(Variant::NoSchemaWait, 2403, "gc.spares-live", 10, last);
}

#[test]
fn dropping_the_batch_on_eagain_skips_rows() {
    let property = "a successful round examined every row";
    assert_breaks(Variant::DropsBatchOnEagain, 2120, property, 8, "the task ends the tick in SUCCESS");
}

#[test]
fn a_vanished_row_fails_the_round_of_a_task_that_does_not_tolerate_it() {
    let last = "the task finds the row of log 1 gone, and ends the tick in FAIL";
    assert_breaks(Variant::FailsOnVanishedRow, 1932, "a vanished row does not fail the round", 9, last);
}

#[test]
fn no_order_of_commits_refreshes_and_purges_loses_a_change() {
    let explorations =
        [Connections::TwoWriters, Connections::ConcurrentRefreshes].map(|it| explore_maintenance(it, None));
    for exploration in &explorations {
        assert_eq!(broken(exploration), []);
    }
    assert_eq!(explorations.map(|it| it.states), [9990, 844]);
}

#[test]
fn each_mistake_breaks_the_property_that_guards_against_it() {
    for (misstep, property, steps) in [
        (Misstep::CommitUnlogged, "a view's rows and the remaining log give the table", 2),
        (Misstep::OvertakenRefreshLands, "positions never go back", 6),
        (Misstep::PurgeIgnoresSlowestView, "purge.keeps-needed", 6),
        (Misstep::PurgeDeletesNothing, "purge.frees-consumed", 6),
    ] {
        let exploration = explore_maintenance(Connections::ConcurrentRefreshes, Some(misstep));
        let counterexample = broken(&exploration).into_iter().find(|(name, _)| *name == property);
        assert_eq!(counterexample.map(|(_, counterexample)| counterexample.len()), Some(steps), "{exploration:#?}");
    }
}
