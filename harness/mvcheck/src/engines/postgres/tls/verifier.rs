//! The checks of a handshake: the server holds its certificate's key, and the certificate is as trusted as was asked.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};

use super::certificate::Certificate;
use super::chain::Roots;
use super::host;
use crate::engines::address::Trust;

#[derive(Debug)]
pub struct Verifier {
    roots: Option<Roots>,
    checks_host: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Option<&Trust>, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, String> {
        let roots = trust.map(|trust| Roots::read(trust, algorithms.all)).transpose()?;
        Ok(Self { roots, checks_host: trust.is_some_and(|trust| trust.checks_host), algorithms })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let certificate = parse(certificate)?;
        let chain = roots.verify(&certificate, intermediates, now).map_err(refusal)?;
        let name = name.to_str();
        if self.checks_host && !host::is_for(&certificate, &chain, &name) {
            return Err(refusal(format!("is not for the host {name}")));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = parse(certificate)?;
        let mut candidates = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if !candidates.any(|(_, algorithms)| certificate.has_signed(message, signed.signature(), algorithms)) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature_with_raw_key(message, &parse(certificate)?.public_key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(certificate: &CertificateDer) -> Result<Certificate, Error> {
    Certificate::parse(certificate).map_err(|error| refusal(format!("cannot be read: {error}")))
}

fn refusal(why: impl Display) -> Error {
    let error = io::Error::other(format!("the server's certificate {why}"));
    Error::Other(OtherError(Arc::new(error)))
}
