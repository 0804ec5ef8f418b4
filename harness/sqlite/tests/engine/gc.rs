//! The GC task, tick by tick.

use crate::script::check;

/// A dropped log with a purge job, then a live log.
const ORPHAN: &str = "
    CREATE TABLE t (a INT)
    CREATE MATERIALIZED VIEW LOG ON t PURGE NEXT sysdate() + INTERVAL 1 DAY
    DROP MATERIALIZED VIEW LOG ON t
    CREATE MATERIALIZED VIEW LOG ON t
    CALL mvcheck.job('gc') => !not-due
";

#[test]
fn a_round_crosses_batches() {
    check(&format!(
        "{ORPHAN}
         CALL mvcheck.configure('gc.batch', 1)
         CALL mvcheck.configure('tenant.upgraded', FALSE)
         tick => 'PREPARE' 'eagain' 0
         CALL mvcheck.calm()
         tick => 'GC_MLOG' 'ok' 0
         tick => 'GC_MLOG' 'ok' 1
         tick => 'GC_MLOG' 'ok' 0
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0
         tick => 'GC_MLOG' 'ok' 1
         tick => 'GC_MLOG' 'ok' 0
         tick => 'SUCCESS' 'ok' 0
         tick => 'PREPARE' 'ok' 0
         tick => !not-due"
    ));
}

#[test]
fn errors_retry_or_fail_the_round() {
    check(&format!(
        "{ORPHAN}
         tick
         tick => 'GC_MLOG' 'ok' 2
         CALL mvcheck.fail('gc.job-removed', 'transient')
         tick => 'GC_MLOG' 'eagain' 2
         CALL mvcheck.fail('gc.job-removed', 'fatal')
         tick => 'FAIL' 'injected' 0
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0, NULL 1 1
         tick => 'PREPARE' 'ok' 0"
    ));
}

#[test]
fn a_locked_row_waits_for_the_next_round() {
    check(&format!(
        "{ORPHAN}
         tick
         tick
         CALL mvcheck.jump('10s')
         CALL mvcheck.job('gc', 'gc.condemned') => waiting
         CALL mvcheck.meddle('lock', 't')
         CALL mvcheck.meddle('remove-job', 't')
         tick => 'SUCCESS' 'ok' 0
         CALL mvcheck.log_metadata() => 'mlog$_t' 1 0, NULL 1 0"
    ));
}
