//! `replay --override` beside links, included files and SQL that mvcheck cannot read.

use std::os::unix::fs::symlink;

use crate::sandbox::{INCONCLUSIVE, PASS, Sandbox};

fn seven(result: u8) -> String {
    format!("query I\nSELECT 7\n----\n{result}\n")
}

#[test]
fn unreadable_sql_never_becomes_an_expected_error() {
    let sandbox = Sandbox::new();
    let script = sandbox.case("override-unreadable.slt");
    let before = sandbox.read(script);
    for engine in ["sqlite", "model", sandbox.altered_adapter("plain-sqlite", "sound")] {
        sandbox.run(&format!("replay {script} --override --engine {engine}"), INCONCLUSIVE).says("left as it is");
        assert_eq!(sandbox.read(script), before);
    }
}

#[test]
fn a_link_stays_a_link_and_an_included_file_gets_its_results() {
    let sandbox = Sandbox::new();
    sandbox.write("real.slt", &format!("include part.slt\n\n{}", seven(1)));
    sandbox.write("part.slt", &seven(2));
    symlink("real.slt", sandbox.path("link.slt")).unwrap();
    sandbox.run("replay link.slt --override", PASS).says("part.slt has new results");
    assert!(sandbox.path("link.slt").is_symlink());
    assert_eq!(sandbox.read("real.slt"), format!("include part.slt\n\n{}", seven(7)));
    assert_eq!(sandbox.read("part.slt"), seven(7));
}

#[test]
fn an_included_record_with_two_results_is_left_alone() {
    let sandbox = Sandbox::new();
    let count = "query I\nSELECT COUNT(*) FROM t\n----\n0\n";
    sandbox.write("count.slt", count);
    sandbox.write(
        "my.slt",
        "statement ok\nCREATE TABLE t (a INT)\n\ninclude count.slt\n\n\
         statement ok\nINSERT INTO t VALUES (1)\n\ninclude count.slt\n",
    );
    sandbox.run("replay my.slt --override", INCONCLUSIVE).says("count.slt:1: the record ran more than once");
    assert_eq!(sandbox.read("count.slt"), count);
}
