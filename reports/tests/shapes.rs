//! When one shape is taken to be another's defect.

use mvcheck_reports::Shape;

/// `rule kind | signature | features`
fn shape(text: &str) -> Shape {
    let [head, signature, features] = text.split('|').map(str::trim).collect::<Vec<_>>()[..] else { panic!("{text}") };
    let (rule, kind) = head.split_once(' ').unwrap_or((head, "wrong-result"));
    let features = features.split_whitespace().map(String::from).collect();
    Shape { rule: rule.into(), kind: kind.parse().unwrap(), signature: signature.into(), features }
}

fn explains(defect: &str, other: &str) -> bool {
    shape(defect).explains(&shape(other))
}

#[test]
fn another_way_to_the_same_conditions_is_the_same_defect() {
    let defect = "refresh.equals-recompute | extra rows | data:null view:group-by";
    assert!(explains(defect, "refresh.nested | wrong values | data:null view:distinct write:removal"));
    assert!(explains(defect, "refresh.equals-recompute | extra rows | view:group-by view:join view:outer-join"));
    assert!(!explains(defect, "refresh.equals-recompute | extra rows | view:group-by write:removal"));
}

#[test]
fn a_wrong_log_explains_a_wrong_view_only_if_that_needs_nothing_more() {
    let log = "log.replays | missing rows | write:removal write:replace";
    let view = "refresh.equals-recompute | extra rows | write:removal write:replace";
    assert!(explains(log, view) && !explains(view, log));
    assert!(!explains(log, &format!("{view} view:join")));
}

#[test]
fn a_defect_of_any_view_does_not_explain_one_that_needs_its_query() {
    let any_view = "refresh.equals-recompute | extra rows | write:removal";
    assert!(!explains(any_view, &format!("{any_view} view:group-by")));
    assert!(!explains("refresh.equals-recompute | extra rows |", any_view));
}

#[test]
fn errors_crashes_and_wrong_types_are_told_by_their_signatures() {
    for [one, other] in [
        ["engine.responds error | 4016: Internal error", "engine.responds error | 4002: Invalid argument"],
        ["engine.responds crash | panic in pager.rs", "engine.responds crash | panic in btree.rs"],
        ["refresh.equals-recompute | wrong types", "refresh.equals-recompute | wrong values"],
        ["refresh.equals-recompute | extra rows", "engine.responds crash | panic in btree.rs"],
    ] {
        let [one, other] = [one, other].map(|head| format!("{head} | view:join"));
        assert!(explains(&one, &format!("{one} data:null")) && !explains(&one, &other), "{one}");
    }
}
