//! What a profile asks for and this engine lacks is no defect of the engine's.

use crate::sandbox::{BAD_USAGE, INCONCLUSIVE, ONLY_TEMPLATES, PASS, PLAIN_SQLITE, Sandbox};
use crate::support::postgres::Cluster;

/// SQLite has no MERGE.
const WITH_MERGE: &str = r#"
[errors]
invalid.patterns = ["syntax error"]
constraint.patterns = ["constraint failed"]
no-such-object.patterns = ["^no such"]
[writes.delete]
plain = []
merge = "MERGE INTO {table} USING (SELECT 1) AS source ON {filter} WHEN MATCHED THEN DELETE"
"#;

#[test]
fn a_spelling_is_left_out_only_where_the_profile_says_that_it_may_be_missing() {
    for (more, code, message) in [
        ("[only_if]\nmerge = 'SELECT 1 WHERE 0'", PASS, "the profile's `merge` was left out"),
        ("", BAD_USAGE, "the profile's `writes.delete.merge`: near \"MERGE\": syntax error"),
        ("[only_if]\nmerge = 'SELECT 1'", BAD_USAGE, "the profile's `writes.delete.merge`"),
        ("[only_if]\nmerge = 'SELCT 1'", INCONCLUSIVE, "the profile's query `SELCT 1` failed"),
        ("[only_if]\nplain = 'SELECT 1'", BAD_USAGE, "mine.toml:18: `plain` must name housekeeping, a setting, or an"),
        (
            "[only_if]\nmerge = 'SELECT 1 WHERE 0'\n[housekeeping]\ntidy = 'VACUM {table}'",
            BAD_USAGE,
            "`housekeeping.tidy`",
        ),
        ("[requires]\n'a newer SQLite' = 'SELECT 1 WHERE 0'", INCONCLUSIVE, "the profile requires a newer SQLite"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("mine.toml", &format!("{ONLY_TEMPLATES}{WITH_MERGE}{more}\n"));
        sandbox
            .run(&format!("sim --engine {PLAIN_SQLITE} --profile mine.toml --seeds 0..20 --jobs 1"), code)
            .says(message);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn pg_ivm_needs_a_superuser_and_its_library_preloaded() {
    let cluster = Cluster::start();
    cluster.psql("CREATE USER plain CREATEDB");
    for (user, need) in [("plain", "requires a superuser"), ("postgres", "shared_preload_libraries")] {
        let engine = cluster.url_for(user).replace('?', "/postgres?");
        Sandbox::new().run(&format!("sim --engine '{engine}' --profile pg_ivm"), INCONCLUSIVE).says(need);
    }
}
