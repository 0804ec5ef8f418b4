//! Signing in to PostgreSQL. `mvcheck` and `psql` get the same URL and variables, and the server's log tells what each did.
#![cfg(feature = "postgres")]

mod support;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use Outcome::{Clear, Encrypted, Refused};
use rcgen::{BasicConstraints, GeneralSubtree, IsCa, NameConstraints};
use support::certificate::{Certificate, authority, expired, named};
use support::postgres::{Cluster, PASSWORD, binaries};
use tempfile::TempDir;

const SCRIPT: &str = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1);
    CREATE MATERIALIZED VIEW v AS SELECT a FROM t; REFRESH MATERIALIZED VIEW v";
const UNTRUSTED: Outcome = Refused("not signed by a trusted authority");

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Encrypted,
    Clear,
    /// With these words from mvcheck.
    Refused(&'static str),
}

/// A server with `ssl = on` that asks for the password itself, and a home folder to run clients in.
struct Bench {
    cluster: Cluster,
    home: TempDir,
    /// `root.crt`, which has signed the server's certificate. `other.crt` has signed nothing.
    root: Certificate,
    server: Certificate,
    version: u32,
}

impl Bench {
    fn start() -> Self {
        let (cluster, _) = Cluster::start_with_tls();
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        fs::write(home.path().join("view.sql"), SCRIPT).unwrap();
        let root = Certificate::new(&home.path().join("root"), authority("root"), None);
        Certificate::new(&home.path().join("other"), authority("other"), None);
        let server = Certificate::new(&home.path().join("server"), named("server", &["localhost"]), Some(&root));
        let version = cluster.psql("SELECT current_setting('server_version_num')::int / 10000").parse().unwrap();
        cluster.psql(&format!(
            "SET password_encryption = 'scram-sha-256'; CREATE USER app CREATEDB PASSWORD '{PASSWORD}'"
        ));
        cluster.psql("ALTER SYSTEM SET log_connections = on");
        // The cluster has this on its command line, where a test could not change it.
        cluster.psql("ALTER SYSTEM SET ssl = on");
        let options = format!("-p {} -k '{}' -h 127.0.0.1 -F", cluster.port, cluster.folder().display());
        cluster.pg_ctl(&["restart", "--wait", "-o", &options]);
        let bench = Self { cluster, home, root, server, version };
        bench.serve(&bench.server);
        bench.admit("host", "password");
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn data(&self, name: &str) -> PathBuf {
        self.cluster.folder().join("data").join(name)
    }

    fn restart(&self) {
        self.cluster.pg_ctl(&["restart", "--wait"]);
    }

    fn serve(&self, certificate: &Certificate) {
        // Unlike a copy, this keeps the files' owner.
        fs::write(self.data("server.crt"), fs::read(&certificate.certificate).unwrap()).unwrap();
        fs::write(self.data("server.key"), fs::read(&certificate.key).unwrap()).unwrap();
        self.restart();
    }

    fn admit(&self, kind: &str, method: &str) {
        fs::write(self.data("pg_hba.conf"), format!("local all all trust\n{kind} all app 127.0.0.1/32 {method}"))
            .unwrap();
        self.restart();
    }

    fn set(&self, setting: &str) {
        self.cluster.psql(&format!("ALTER SYSTEM SET {setting}"));
        self.restart();
    }

    /// Both clients do this. The words are variables if they are in upper case, and else options of the URL.
    #[track_caller]
    fn both(&self, words: &str, expected: Outcome) {
        self.both_since(0, words, expected);
    }

    /// The same, where `psql` knows the words only from this version on.
    #[track_caller]
    fn both_since(&self, version: u32, words: &str, expected: Outcome) {
        self.mvcheck(words, expected);
        if self.version >= version {
            self.psql(words, expected);
        }
    }

    #[track_caller]
    fn mvcheck(&self, words: &str, expected: Outcome) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mvcheck"));
        let (printed, log) = self.expect(command.args(["replay", "view.sql", "--engine"]), words, expected);
        if let Refused(reason) = expected {
            assert!(printed.contains(reason) && !printed.contains(PASSWORD), "{words}: {printed}");
            let is_about_the_session = words.contains("target_session_attrs") || words.contains("PGOPTIONS");
            assert!(is_about_the_session || !log.contains("method=password"), "{words} sent the password: {log}");
        }
    }

    #[track_caller]
    fn psql(&self, words: &str, expected: Outcome) {
        self.expect(Command::new(binaries().join("psql")).args(["-Xw", "-c", "SELECT 1"]), words, expected);
    }

    /// Gives what the client printed, and what the server logged meanwhile.
    #[track_caller]
    fn expect(&self, command: &mut Command, words: &str, expected: Outcome) -> (String, String) {
        let (variables, options): (Vec<_>, Vec<_>) =
            words.split_whitespace().partition(|word| word.starts_with(char::is_uppercase));
        let place = format!("127.0.0.1:{}", self.cluster.port);
        command.arg(format!("postgres://app@{place}/postgres?{}", options.join("&")));
        command.current_dir(self.home.path()).env_clear().env("HOME", self.home.path());
        command.env("PGPASSWORD", PASSWORD).env("PGCONNECT_TIMEOUT", "30");
        command.envs(variables.iter().filter_map(|word| word.split_once('=')));

        let log_file = self.cluster.folder().join("server.log");
        let start = fs::read_to_string(&log_file).unwrap().len();
        let output = command.output().unwrap();
        let log = fs::read_to_string(&log_file).unwrap().split_off(start);
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let logins: Vec<_> = log.lines().filter(|line| line.contains("connection authorized")).collect();
        let encrypted = logins.iter().filter(|line| line.contains("SSL enabled")).count();
        let is_as_expected = match expected {
            Encrypted => output.status.success() && encrypted > 0 && encrypted == logins.len(),
            Clear => output.status.success() && encrypted == 0 && !logins.is_empty(),
            Refused(_) => !output.status.success(),
        };
        assert!(is_as_expected, "{:?} with `{words}` is not {expected:?}:\n{printed}\n{log}", command.get_program());
        (printed, log)
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_password_goes_in_clear_where_psql_would_not_send_it() {
    let bench = Bench::start();
    bench.both("", Encrypted);
    bench.both("PGREQUIRESSL=1", Encrypted);
    bench.both("PGCHANNELBINDING=require", Refused("channel binding"));
    bench.both("PGSSLROOTCERT=other.crt sslmode=require", UNTRUSTED);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_mode_meets_each_kind_of_server() {
    let bench = Bench::start();
    bench.both("sslmode=disable", Clear);
    bench.both("sslmode=allow", Clear);
    bench.admit("hostssl", "password");
    bench.both("sslmode=allow", Encrypted);
    bench.both("PGSSLMODE=disable", Refused("pg_hba.conf"));
    bench.admit("hostnossl", "password");
    bench.both("", Clear);
    bench.both("sslmode=require", Refused("pg_hba.conf"));
    bench.set("ssl = off");
    bench.both("", Clear);
    bench.both("PGREQUIRESSL=1", Refused("does not support TLS"));
    bench.both("PGGSSENCMODE=require", Refused("PGGSSENCMODE"));
    bench.mvcheck("PGREQUIREAUTH=password", Refused("only over TLS"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_root_certificate_counts_wherever_it_is() {
    let bench = Bench::start();
    bench.both("PGSSLROOTCERT=root.crt sslmode=require", Encrypted);
    bench.both("sslrootcert=root.crt sslmode=verify-ca", Encrypted);
    bench.both("sslrootcert=root.crt sslmode=verify-full", Refused("not for the host 127.0.0.1"));
    bench.both("sslrootcert=root.crt sslmode=verify-full host=localhost PGHOSTADDR=127.0.0.1", Encrypted);
    bench.both("PGSSLROOTCERT=view.sql sslmode=require", Refused("no certificate"));
    bench.both_since(16, "PGSSLROOTCERT=system host=localhost", UNTRUSTED);
    bench.both_since(16, "PGSSLROOTCERT=system host=localhost SSL_CERT_FILE=root.crt", Encrypted);
    bench.both_since(16, "PGSSLROOTCERT=system sslmode=require", Refused("verify-full"));
    bench.mvcheck("PGSSLROOTCERT=missing.crt sslmode=require", Refused("cannot read missing.crt"));

    fs::copy(bench.path("other.crt"), bench.path(".postgresql/root.crt")).unwrap();
    bench.both("sslmode=require", UNTRUSTED);
    bench.both("sslmode=require PGSSLROOTCERT=root.crt", Encrypted);
    // Here mvcheck is the stricter.
    bench.psql("", Clear);
    bench.mvcheck("", UNTRUSTED);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_certificates_of_postgresqls_manual_are_taken() {
    let bench = Bench::start();
    let verified = |root: &str| format!("sslmode=verify-full host=localhost sslrootcert={root}.crt");
    bench.serve(&Certificate::new(&bench.path("own"), authority("localhost"), None));
    bench.both(&verified("own"), Encrypted);
    bench.both(&verified("root"), UNTRUSTED);
    bench.both("sslmode=verify-full sslrootcert=own.crt", Refused("not for the host"));

    bench.serve(&Certificate::version_1(&bench.path("old"), named("localhost", &[]), &bench.root));
    bench.both("", Encrypted);
    bench.both("sslmode=require ssl_max_protocol_version=TLSv1.2", Encrypted);
    bench.both(&verified("root"), Encrypted);
    bench.both(&verified("other"), UNTRUSTED);

    let middle = Certificate::new(&bench.path("middle"), authority("middle"), Some(&bench.root));
    bench.serve(&Certificate::version_1(&bench.path("old"), named("localhost", &[]), &middle).followed_by(&middle));
    bench.both(&verified("root"), Encrypted);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_broken_chain_is_refused_in_either_version() {
    let bench = Bench::start();
    let make = |name: &str, parameters, issuer| Certificate::new(&bench.path(name), parameters, issuer);
    let mut last = authority("last");
    last.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let last = make("last", last, None);
    let mut narrow = authority("narrow");
    let permitted_subtrees = vec![GeneralSubtree::DnsName("other.example".into())];
    narrow.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
    for (issuer, root) in [
        (make("namesake", authority("root"), None), "root"),
        (make("no-authority", named("user", &["user"]), Some(&bench.root)), "root"),
        (make("lapsed", expired(authority("lapsed")), Some(&bench.root)), "root"),
        (make("lapsed-root", expired(authority("lapsed root")), None), "lapsed-root"),
        (make("too-deep", authority("too deep"), Some(&last)), "last"),
        (make("narrow", narrow, Some(&bench.root)), "root"),
    ] {
        let old = Certificate::version_1(&bench.path("old"), named("db.example", &[]), &issuer);
        let new = Certificate::new(&bench.path("new"), named("db.example", &["db.example"]), Some(&issuer));
        for certificate in [old, new] {
            bench.serve(&certificate.followed_by(&issuer));
            bench.both(&format!("sslmode=verify-ca sslrootcert={root}.crt"), Refused("the server's certificate"));
        }
    }
    bench.serve(&Certificate::version_1(&bench.path("old"), expired(named("localhost", &[])), &bench.root));
    bench.both("sslmode=verify-ca sslrootcert=root.crt", Refused("has expired"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn revocation_lists_are_obeyed() {
    let bench = Bench::start();
    bench.root.write_revocation_list(&bench.path("empty.crl"), &[]);
    bench.root.write_revocation_list(&bench.path("revoked.crl"), &[&bench.server]);
    fs::copy(bench.path("root.crt"), bench.path(".postgresql/root.crt")).unwrap();
    bench.both("sslmode=require PGSSLCRL=empty.crl", Encrypted);
    bench.both("sslmode=require PGSSLCRL=revoked.crl", Refused("is revoked"));
    bench.mvcheck("sslmode=require PGSSLCRL=missing.crl", Refused("cannot read missing.crl"));
    bench.both("sslmode=require PGSSLCRLDIR=.", Refused("no revocation list"));
    fs::copy(bench.path("revoked.crl"), bench.path("0a1b2c3d.r0")).unwrap();
    bench.mvcheck("sslmode=require PGSSLCRLDIR=.", Refused("is revoked"));
    fs::copy(bench.path("revoked.crl"), bench.path(".postgresql/root.crl")).unwrap();
    bench.both("sslmode=require", Refused("is revoked"));

    let old = Certificate::version_1(&bench.path("server"), named("localhost", &[]), &bench.root);
    bench.serve(&old);
    bench.both("sslmode=require", Refused("cannot check it for revocation"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_method_of_authentication_can_be_required() {
    let bench = Bench::start();
    bench.both_since(16, "PGREQUIREAUTH=scram-sha-256", Refused("its method is `password`"));
    bench.both_since(16, "require_auth=!password", Refused("its method is `password`"));
    bench.both_since(16, "require_auth=md5,password", Encrypted);
    bench.admit("host", "scram-sha-256");
    bench.both("PGCHANNELBINDING=require", Encrypted);
    bench.both("PGCHANNELBINDING=require sslmode=disable", Refused("channel binding"));
    bench.both_since(16, "PGREQUIREAUTH=scram-sha-256 channel_binding=require", Encrypted);
    bench.admit("host", "trust");
    bench.both_since(16, "PGREQUIREAUTH=scram-sha-256", Refused("its method is `none`"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_certificate_is_sent() {
    let bench = Bench::start();
    fs::write(bench.data("root.crt"), fs::read(&bench.root.certificate).unwrap()).unwrap();
    bench.set("ssl_ca_file = 'root.crt'");
    bench.admit("hostssl", "cert");
    bench.both("", Refused("requires a valid client certificate"));
    Certificate::new(&bench.path("app"), named("app", &[]), Some(&bench.root));
    bench.both("PGSSLCERT=app.crt PGSSLKEY=app.key", Encrypted);

    let default = Certificate::version_1(&bench.path(".postgresql/postgresql"), named("app", &[]), &bench.root);
    bench.both("", Encrypted);
    bench.both_since(16, "PGSSLCERTMODE=disable", Refused("requires a valid client certificate"));
    fs::set_permissions(&default.key, Permissions::from_mode(0o644)).unwrap();
    bench.both("", Refused("chmod 600"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_other_options_of_libpq_work() {
    let bench = Bench::start();
    bench.both("keepalives_count=3 gssencmode=disable sslsni=0 target_session_attrs=primary", Encrypted);
    bench.both("target_session_attrs=standby", Refused("the server is a primary"));
    bench.both("options=-c%20search_path%3Dnowhere", Encrypted);
    bench.both("PGOPTIONS=--role=postgres", Refused("permission denied"));
    if bench.version >= 17 {
        bench.both("sslmode=require sslnegotiation=direct", Encrypted);
    }
    bench.both_since(17, "PGSSLNEGOTIATION=direct", Refused("needs `sslmode=require`"));
    bench.both("sslmode=require PGSSLMINPROTOCOLVERSION=TLSv1.3", Encrypted);
    bench.set("ssl_max_protocol_version = 'TLSv1.2'");
    bench.both("sslmode=require", Encrypted);
    bench.both("sslmode=require PGSSLMINPROTOCOLVERSION=TLSv1.3", Refused("TLS handshake"));
}
