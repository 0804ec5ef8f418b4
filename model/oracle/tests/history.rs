//! The checker of concurrent histories, on small ones whose answers are plain.

use mvcheck_model::history::check;
use mvcheck_sql::history::{
    Call, Ending, ITEMS, LoadHistory, LoadRelation, Operation, RelationShape, Side, Upkeep, counter, item,
};

const VIEW: usize = 0;

fn operation(call: Call, (invoked, returned): (u64, u64), ending: Ending) -> Operation {
    Operation { connection: 1, invoked, returned, call, ending, is_final: false }
}

fn commit(writer: usize, number: i64, span: (u64, u64)) -> Operation {
    operation(Call::Commit { writer, number }, span, Ending::Done(Vec::new()))
}

fn refresh(span: (u64, u64)) -> Operation {
    operation(Call::Refresh(VIEW), span, Ending::Done(Vec::new()))
}

/// A read that holds this many transactions of writers 0 and 2.
fn read(numbers: [i64; 2], span: (u64, u64)) -> Operation {
    let of = |(writer, last): (usize, i64)| {
        let items = (1..=last).rev().take(ITEMS as usize).map(move |number| item(writer, number));
        items.chain((last > 0).then(|| counter(writer, last)))
    };
    let rows = [0, 2].into_iter().zip(numbers).flat_map(of).map(|record| record.map(Some).into());
    operation(Call::Read(VIEW), span, Ending::Done(rows.collect()))
}

fn failed(operation: Operation, kind: &str, message: &str) -> Operation {
    Operation { ending: Ending::Failed { kind: kind.into(), message: message.into() }, ..operation }
}

fn history(upkeep: Upkeep, operations: &[Operation]) -> LoadHistory {
    let view =
        LoadRelation { name: "v".into(), shape: RelationShape::Rows(Side::Left), upkeep, definition: String::new() };
    let mut history = LoadHistory { writers: vec![0; 3], relations: vec![view], ..LoadHistory::default() };
    for operation in operations {
        if let Call::Commit { writer, number } = operation.call {
            history.writers[writer] = number;
        }
        history.operations.push(operation.clone());
    }
    history.operations.sort_by_key(|it| it.returned);
    history
}

fn signature(operations: &[Operation]) -> Option<String> {
    signature_of(history(Upkeep::Refreshed, operations))
}

fn signature_of(history: LoadHistory) -> Option<String> {
    let anomaly = check(&history).anomaly?;
    let mut proof: Vec<_> = anomaly.proof.iter().map(|index| history.operations[*index].clone()).collect();
    proof.sort_by_key(|it| it.returned);
    let again = check(&LoadHistory { operations: proof, ..history }).anomaly.expect("its proof is enough");
    assert_eq!(again.signature, anomaly.signature);
    Some(anomaly.signature)
}

#[test]
fn a_view_may_be_stale_and_may_hold_a_commit_that_overlaps_its_refresh() {
    let before = [commit(0, 1, (1, 2)), refresh((3, 6)), commit(0, 2, (4, 5)), commit(0, 3, (7, 8))];
    for number in [1, 2] {
        assert_eq!(signature(&[&before[..], &[read([number, 0], (9, 10))]].concat()), None);
    }
    assert_eq!(signature(&[&before[..], &[read([0, 0], (9, 10))]].concat()).unwrap(), "lacks a commit");
}

#[test]
fn a_later_commit_brings_every_earlier_one() {
    assert_eq!(
        signature(&[commit(0, 1, (1, 2)), commit(2, 1, (3, 4)), read([0, 1], (5, 6))]).unwrap(),
        "lacks a commit"
    );
    assert_eq!(signature(&[commit(0, 1, (1, 4)), commit(2, 1, (2, 3)), read([0, 1], (5, 6))]), None);
}

#[test]
fn overlapping_commits_have_one_order_and_no_read_goes_back() {
    let both = [commit(0, 1, (1, 20)), commit(2, 1, (2, 21))];
    let with = |reads: [Operation; 2]| signature(&[&both[..], &reads].concat());
    assert_eq!(with([read([1, 0], (3, 6)), read([0, 1], (4, 5))]).unwrap(), "has no one order of commits");
    assert_eq!(with([read([1, 1], (3, 4)), read([1, 0], (5, 6))]).unwrap(), "goes back");
    assert_eq!(with([read([1, 1], (3, 5)), read([1, 0], (4, 6))]), None);
}

#[test]
fn an_unknown_commit_may_be_either_way_until_it_is_seen() {
    let unknown = Operation { ending: Ending::Unknown, ..commit(0, 1, (1, 2)) };
    assert_eq!(signature(&[unknown.clone(), refresh((3, 4)), read([0, 0], (5, 6)), read([1, 0], (7, 8))]), None);
    assert!(signature(&[unknown, read([1, 0], (3, 4)), refresh((5, 6)), read([0, 0], (7, 8))]).is_some());
}

#[test]
fn what_failed_or_came_later_is_not_held() {
    for commit in [failed(commit(0, 1, (1, 2)), "conflict", ""), commit(0, 1, (5, 6))] {
        assert_eq!(signature(&[commit, read([1, 0], (3, 4))]).unwrap(), "holds what was not committed");
    }
}

#[test]
fn half_a_transaction_and_one_applied_twice_are_of_no_commit_point() {
    type Rows = Vec<Vec<Option<i64>>>;
    let edits: [fn(&mut Rows); 2] = [|rows| drop(rows.remove(0)), |rows| rows.push(rows[0].clone())];
    for edit in edits {
        let mut read = read([5, 0], (3, 4));
        let Ending::Done(rows) = &mut read.ending else { unreachable!() };
        edit(rows);
        assert_eq!(signature(&[commit(0, 5, (1, 2)), read]).unwrap(), "holds rows of no commit point");
    }
}

#[test]
fn a_history_that_is_cut_short_may_lack_the_attempt_that_succeeded() {
    let whole = history(Upkeep::Refreshed, &[failed(commit(0, 1, (1, 2)), "conflict", ""), read([1, 0], (4, 5))]);
    assert_eq!(signature_of(LoadHistory { is_cut_short: true, ..whole.clone() }), None);
    assert_eq!(signature_of(LoadHistory { writers: vec![2, 0, 0], ..whole }), None);
}

#[test]
fn only_a_refresh_changes_a_view_that_has_no_schedule() {
    let operations = [refresh((1, 2)), commit(0, 1, (3, 4)), read([1, 0], (6, 8))];
    assert_eq!(signature_of(history(Upkeep::OnDemand, &operations)).unwrap(), "changes without a refresh");
    assert_eq!(signature_of(history(Upkeep::Refreshed, &operations)), None);
    assert_eq!(signature_of(history(Upkeep::OnDemand, &[&operations[..], &[refresh((7, 9))]].concat())), None);
}

#[test]
fn a_read_may_fail_only_on_a_lock_or_until_it_has_worked_after_a_kill() {
    let failure = |kind| failed(read([0, 0], (5, 6)), kind, "");
    let kill = operation(Call::Kill, (1, 2), Ending::Done(Vec::new()));
    assert_eq!(signature(&[failure("other")]).unwrap(), "fails with an error of the kind other");
    assert_eq!(signature(&[failure("conflict")]), None);
    assert_eq!(signature(&[kill.clone(), failure("other")]), None);
    assert!(signature(&[kill, read([0, 0], (3, 4)), failure("other")]).is_some());
}

#[test]
fn an_error_that_is_not_judged_keeps_its_code() {
    let errors = [
        failed(refresh((1, 2)), "other", "P0001: row 7 is busy"),
        failed(refresh((3, 4)), "other", "P0001: row 8 is busy"),
    ];
    let checked = check(&history(Upkeep::Refreshed, &errors));
    assert_eq!(Vec::from_iter(checked.errors), [("P0001: row … is busy".to_owned(), 2)]);
}

#[test]
fn a_history_that_shows_too_little_says_what_it_lacks() {
    let alone = |operation| Operation { connection: 0, ..operation };
    let last = |operation| Operation { is_final: true, ..alone(operation) };
    let sound = [
        alone(operation(Call::Create(VIEW), (1, 2), Ending::Done(Vec::new()))),
        read([0, 0], (3, 4)),
        commit(0, 1, (5, 6)),
        refresh((7, 8)),
        read([1, 0], (9, 10)),
        last(refresh((97, 98))),
        last(read([1, 0], (99, 100))),
    ];
    let gaps = |operations: &[Operation]| check(&history(Upkeep::Refreshed, operations)).gaps;
    assert_eq!(gaps(&sound), [""; 0]);
    for (place, gap) in [
        (0, "no view was there for the whole load"),
        (1, "no two reads of v under load saw it change"),
        (3, "no refresh of v succeeded under load"),
        (5, "the last refresh of v did not succeed"),
        (6, "the history ends before the last read of v"),
    ] {
        assert_eq!(gaps(&[&sound[..place], &sound[place + 1..]].concat()), [gap]);
    }
    for (call, gap) in [
        (Call::Read(VIEW), "most reads of v failed"),
        (Call::Refresh(VIEW), "most refreshes of v failed"),
        (Call::Commit { writer: 2, number: 1 }, "most transactions failed"),
    ] {
        let conflicts = [20, 30, 40].map(|at| failed(operation(call, (at, at + 1), Ending::Unknown), "conflict", ""));
        assert_eq!(gaps(&[&sound[..], &conflicts].concat()), [gap]);
    }
}
