//! TLS over MySQL's protocol, against a stand-in on a loopback port.
#![cfg(feature = "mysql")]

mod support;

use mvcheck::engines::EngineOptions;
use support::certificate::Certificate;
use support::mysql::{Answer, Offer, StandIn};
use support::{Driver, unavailable};

const SCHEMES: [&str; 3] = ["oceanbase", "doris", "starrocks"];

fn start(offer: Offer) -> StandIn {
    StandIn::start_on_port(offer, |_| Answer::Done)
}

/// Whether every login was encrypted, or `None` if there was none. It panics if only some were.
fn is_encrypted(server: &StandIn) -> Option<bool> {
    let logins = server.take_logins();
    assert!(logins.iter().all(|it| *it == logins[0]), "{logins:?}");
    logins.first().copied()
}

#[test]
fn tls_is_used_if_the_server_offers_it() {
    let folder = tempfile::tempdir().unwrap();
    let with_tls = start(Offer::tls(&Certificate::write_to(folder.path())));
    let without = start(Offer::Nothing);
    for scheme in SCHEMES {
        for (server, option, expected) in [
            (&with_tls, "", true),
            (&with_tls, "ssl-mode=REQUIRED", true),
            (&with_tls, "tls=off", false),
            (&without, "", false),
        ] {
            Driver::open(&format!("{}?{option}", server.url(scheme))).run("SELECT 1");
            assert_eq!(is_encrypted(server), Some(expected), "{scheme} {option}");
        }
    }
}

#[test]
fn nothing_is_sent_in_clear_if_tls_is_required_or_fails() {
    for scheme in SCHEMES {
        for (offer, option) in [(Offer::Nothing, "tls=require"), (Offer::BrokenTls, "tls=prefer")] {
            let server = start(offer);
            let message = unavailable(&format!("{}?{option}", server.url(scheme)), &EngineOptions::default());
            assert!(message.contains("cannot connect"), "{message}");
            assert_eq!(is_encrypted(&server), None, "{scheme} {option}");
        }
    }
}

#[test]
fn the_certificate_is_checked_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    let files = Certificate::write_to(folder.path());
    let server = start(Offer::tls(&files));
    let by_address = server.url("oceanbase");
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let ca = format!("ca={}", files.certificate.display());
    for url in [format!("{by_name}?tls=verify"), format!("{by_address}?{ca}")] {
        let message = unavailable(&url, &EngineOptions::default());
        assert!(message.contains("certificate"), "{url}: {message}");
        assert_eq!(is_encrypted(&server), None, "{url}");
    }
    Driver::open(&format!("{by_name}?{ca}")).run("SELECT 1");
    assert_eq!(is_encrypted(&server), Some(true));
}
