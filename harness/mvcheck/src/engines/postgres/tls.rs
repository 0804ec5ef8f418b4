//! TLS for PostgreSQL, with the same two levels of trust as the MySQL client has.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::engines::address::Tls;

pub fn connector(mode: &Tls) -> Result<MakeRustlsConnect, String> {
    // It lacks post-quantum key exchange, but builds much faster than the other provider.
    #[allow(deprecated)]
    let provider = Arc::new(crypto::ring::default_provider());
    let any_certificate = AnyCertificate(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = match mode {
        Tls::Verify { authority } => {
            let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
            if let Some(path) = authority {
                trust(&mut roots, path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            }
            builder.with_root_certificates(roots)
        }
        Tls::Off | Tls::Require => builder.dangerous().with_custom_certificate_verifier(Arc::new(any_certificate)),
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}

fn trust(roots: &mut RootCertStore, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    CertificateDer::pem_file_iter(path)?.try_for_each(|certificate| Ok(roots.add(certificate?)?))
}

/// `tls=require`: the server must hold its certificate's key, and nobody need vouch for the certificate.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
