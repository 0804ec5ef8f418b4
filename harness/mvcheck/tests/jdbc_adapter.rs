//! `--engine jdbc:…`, on real drivers.

mod support;

use std::path::Path;
use std::process::{Command, Output};

use support::postgres::{Cluster, PASSWORD};

const POSTGRES: &str = "org.postgresql:postgresql:42.7.15";
const SQLITE: &str = "org.xerial:sqlite-jdbc:3.54.1.0";

/// Runs mvcheck in a folder that has `a.slt`, with this driver on the class path.
fn mvcheck(driver: &str, script: &str, arguments: &[&str]) -> (Option<i32>, String) {
    let jars = Path::new(env!("CARGO_TARGET_TMPDIR")).join(driver.replace(':', "-"));
    let mut fetch = Command::new("mvn");
    fetch.args(["--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"]);
    fetch.args([format!("-Dartifact={driver}"), format!("-DoutputDirectory={}", jars.display())]);
    assert!(jars.exists() || fetch.status().unwrap().success());

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.slt"), script).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
    command.args(arguments).arg("--classpath").arg(jars.join("*"));
    let Output { status, stdout, stderr } =
        command.current_dir(&folder).env("MVCHECK_PASSWORD", PASSWORD).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn url(cluster: &Cluster) -> String {
    format!("jdbc:postgresql://127.0.0.1:{}/postgres?user=postgres&sslmode=require", cluster.port)
}

#[test]
#[ignore = "needs PostgreSQL, Maven and a JDK"]
fn postgres_passes_through_its_driver_and_keeps_no_schema() {
    let (cluster, _) = Cluster::start_with_tls();
    let sim = ["sim", "--engine", &url(&cluster), "--profile", "postgres", "--seeds", "0..6", "--jobs", "1"];
    let (code, printed) = mvcheck(POSTGRES, "", &sim);
    assert_eq!(code, Some(0), "{printed}");
    assert_eq!(cluster.psql("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'mvcheck%'").trim(), "0");
}

#[test]
#[ignore = "needs PostgreSQL, Maven and a JDK"]
fn a_script_cannot_name_another_schema() {
    let (cluster, _) = Cluster::start_with_tls();
    cluster.psql("CREATE SCHEMA shop; CREATE TABLE shop.sales AS SELECT 1 AS a");
    let replay = ["replay", "a.slt", "--engine", &url(&cluster), "--profile", "postgres"];
    let (code, printed) = mvcheck(POSTGRES, "statement ok\nDELETE FROM shop.sales\n", &replay);
    assert!(code != Some(0) && printed.contains("--allow-global"), "{printed}");
    assert_eq!(cluster.psql("SELECT count(*) FROM shop.sales").trim(), "1");
}

#[test]
#[ignore = "needs Maven and a JDK"]
fn a_file_keeps_each_values_type_and_a_wrong_result_is_found() {
    let script = |expected| {
        format!(
            "statement ok\nCREATE TABLE t (a INTEGER, f REAL, s TEXT)\n\n\
             statement ok\nINSERT INTO t VALUES (9007199254740993, 0.5, 'é\"\\'), (NULL, NULL, NULL)\n\n\
             query IRT\nSELECT * FROM t WHERE a > 0\n----\n{expected}\n"
        )
    };
    let replay = ["replay", "a.slt", "--engine", "jdbc:sqlite:{directory}/test.db", "--profile", "sqlite"];
    let (code, printed) = mvcheck(SQLITE, &script("9007199254740993 0.5 é\"\\"), &replay);
    assert_eq!(code, Some(0), "{printed}");
    let (code, printed) = mvcheck(SQLITE, &script("9007199254740992 0.5 é\"\\"), &replay);
    assert_eq!(code, Some(1), "{printed}");
}

#[test]
#[ignore = "needs Maven and a JDK"]
fn a_url_that_no_driver_takes_is_named_without_its_password() {
    let check = ["check", "--engine", "jdbc:other://127.0.0.1/a?password=hunter2", "--profile", "hetu"];
    let (code, printed) = mvcheck(SQLITE, "", &check);
    assert_eq!(code, Some(3), "{printed}");
    assert!(printed.contains("no driver on --classpath") && !printed.contains("hunter2"), "{printed}");
}
