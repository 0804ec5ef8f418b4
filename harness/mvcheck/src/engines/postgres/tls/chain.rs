//! Whether a trusted authority stands behind the server's certificate.
//!
//! webpki decides, except for two kinds that it refuses and that PostgreSQL's manual tells people to make: a
//! self-signed certificate that is its own root, and one of X.509 version 1.

use std::path::Path;

use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{
    CertRevocationList, EndEntityCert, ExpirationPolicy, KeyUsage, RevocationOptionsBuilder, anchor_from_trusted_cert,
};

use super::certificate::{Algorithms, Certificate};
use super::files;
use crate::engines::address::{Authorities, Trust};

/// webpki's own limit.
const INTERMEDIATES_MAX: u8 = 6;
const UNTRUSTED: &str = "is not signed by a trusted authority";
const OUT_OF_DATE: &str = "has expired, or is not valid yet";

#[derive(Debug)]
pub struct Roots {
    public: &'static [TrustAnchor<'static>],
    own: Vec<Certificate>,
    revocations: Vec<CertRevocationList<'static>>,
    algorithms: &'static Algorithms,
}

/// A chain that leads to a root.
pub struct Chain {
    /// An authority in it may sign only for some names.
    pub constrains_names: bool,
}

impl Roots {
    pub fn read(trust: &Trust, algorithms: &'static Algorithms) -> Result<Self, String> {
        let (public, own) = match &trust.authorities {
            Authorities::PublicAnd(None) => (webpki_roots::TLS_SERVER_ROOTS, Vec::new()),
            Authorities::PublicAnd(Some(path)) => (webpki_roots::TLS_SERVER_ROOTS, in_file(path)?),
            Authorities::Only(path) => (&[][..], in_file(path)?),
            Authorities::System => (&[][..], of_system()),
        };
        let mut revocations = Vec::new();
        for path in &trust.revocations {
            revocations.extend(files::revocation_lists(path)?);
        }
        Ok(Self { public, own, revocations, algorithms })
    }

    /// An error says what is wrong with the server's certificate. `sent` are the others that came with it.
    pub fn verify(&self, server: &Certificate, sent: &[CertificateDer], now: UnixTime) -> Result<Chain, String> {
        if !server.is_valid_at(now) {
            return Err(OUT_OF_DATE.into());
        }
        let is_own_root = server.is_self_issued() && self.own.iter().any(|root| root.der == server.der);
        if !is_own_root && !server.is_version_1() {
            return self.verify_with_webpki(server, sent, now);
        }
        if !self.revocations.is_empty() {
            return Err("is self-signed or of X.509 version 1, so mvcheck cannot check it for revocation".into());
        }
        if is_own_root || self.reaches_root(server, sent, now) {
            Ok(Chain { constrains_names: false })
        } else {
            Err(UNTRUSTED.into())
        }
    }

    /// A root's own issuer is left to end the chain if it is here too, since it may have revoked the root.
    fn current_roots(&self, now: UnixTime) -> impl Iterator<Item = &Certificate> {
        let is_top = |root: &Certificate| {
            root.is_self_issued() || !self.own.iter().any(|other| other.fields.subject == root.fields.issuer)
        };
        self.own.iter().filter(move |root| root.is_valid_at(now) && is_top(root))
    }

    /// The certificates that may link the server's to a root.
    fn intermediates<'a>(&'a self, sent: &'a [CertificateDer]) -> Vec<CertificateDer<'a>> {
        let own = self.own.iter().filter(|it| !it.is_self_issued()).map(|it| &it.der);
        sent.iter().chain(own).cloned().collect()
    }

    fn verify_with_webpki(
        &self,
        server: &Certificate,
        sent: &[CertificateDer],
        now: UnixTime,
    ) -> Result<Chain, String> {
        let own = self.current_roots(now).filter(|root| is_root_authority(root, 0));
        let own: Vec<_> = own.filter_map(|root| Some((root, anchor_from_trusted_cert(&root.der).ok()?))).collect();
        let mut anchors = self.public.to_vec();
        anchors.extend(own.iter().map(|(_, anchor)| anchor.clone()));
        let intermediates = self.intermediates(sent);
        // As in libpq, once there is a list, each authority in the chain needs a current one.
        let lists: Vec<_> = self.revocations.iter().collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok();
        let revocation = revocation.map(|it| it.with_expiration_policy(ExpirationPolicy::Enforce).build());

        let server = EndEntityCert::try_from(&server.der).map_err(explain)?;
        let usage = KeyUsage::server_auth();
        let path = server.verify_for_usage(self.algorithms, &anchors, &intermediates, now, usage, revocation, None);
        let path = path.map_err(explain)?;
        // webpki keeps only a root's name, key and name constraints.
        let length = u8::try_from(path.intermediate_certificates().count()).unwrap_or(u8::MAX);
        if own.iter().any(|(root, anchor)| anchor == path.anchor() && !is_root_authority(root, length)) {
            return Err("has a longer chain than its root allows".into());
        }
        let mut links = path.intermediate_certificates().map(|link| Certificate::parse(&link.der()));
        let is_unconstrained = links.all(|link| link.is_ok_and(|link| !link.constrains_names()));
        Ok(Chain { constrains_names: !is_unconstrained || path.anchor().name_constraints.is_some() })
    }

    /// Follows the issuers up. An authority with a limit that is not checked here is not followed.
    fn reaches_root(&self, server: &Certificate, sent: &[CertificateDer], now: UnixTime) -> bool {
        let intermediates = self.intermediates(sent);
        let intermediates: Vec<_> = intermediates.iter().filter_map(|der| Certificate::parse(der).ok()).collect();
        let mut last = server;
        for below in 0..=INTERMEDIATES_MAX {
            let is_issuer = |it: &&Certificate| !it.has_other_limits() && it.has_issued(last, self.algorithms);
            if self.current_roots(now).filter(is_issuer).any(|root| is_root_authority(root, below)) {
                return true;
            }
            match intermediates.iter().filter(is_issuer).find(|it| it.is_valid_at(now) && it.is_authority(below)) {
                Some(issuer) => last = issuer,
                None => break,
            }
        }
        false
    }
}

/// Version 1 has no way to say that it is an authority, so a root of that version is taken for one.
fn is_root_authority(root: &Certificate, authorities_below: u8) -> bool {
    root.is_authority(authorities_below) || (root.is_version_1() && root.is_self_issued())
}

fn in_file(path: &Path) -> Result<Vec<Certificate>, String> {
    let parse = |der| Certificate::parse(der).map_err(|error| files::unreadable(path, error));
    files::certificates(path)?.iter().map(parse).collect()
}

/// One that cannot be read is only one fewer to trust.
fn of_system() -> Vec<Certificate> {
    rustls_native_certs::load_native_certs().certs.iter().filter_map(|der| Certificate::parse(der).ok()).collect()
}

fn explain(error: webpki::Error) -> String {
    match error {
        webpki::Error::UnknownIssuer | webpki::Error::CaUsedAsEndEntity => UNTRUSTED.into(),
        webpki::Error::CertRevoked => "is revoked, or its authority's is".into(),
        webpki::Error::UnknownRevocationStatus => "has an authority for which there is no revocation list".into(),
        other => format!("is not valid: {other}"),
    }
}
