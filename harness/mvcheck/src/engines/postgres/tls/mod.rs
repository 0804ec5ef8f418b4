//! TLS for PostgreSQL, which trusts what libpq trusts.

mod certificate;
mod chain;
mod files;
mod host;
mod verifier;

use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::{self, CryptoProvider};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::verifier::Verifier;
use crate::engines::address::{ClientIdentity, Tls, TlsVersion};

/// A server wants this from a client that starts with the handshake, as `sslnegotiation=direct` does.
const ALPN_PROTOCOL: &[u8] = b"postgresql";

pub fn connector(tls: &Tls) -> Result<MakeRustlsConnect, String> {
    // It lacks post-quantum key exchange, but builds much faster than the other provider.
    #[allow(deprecated)]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier::new(tls.trust.as_ref(), provider.signature_verification_algorithms)?;
    let versions: Vec<_> = [(TlsVersion::V1_2, &TLS12), (TlsVersion::V1_3, &TLS13)]
        .into_iter()
        .filter_map(|(name, version)| tls.versions.contains(&name).then_some(version))
        .collect();
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions);
    let builder = builder.map_err(|error| error.to_string())?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &tls.identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(client_certificate(identity, &provider)?)),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![ALPN_PROTOCOL.into()];
    config.enable_sni = tls.names_host;
    Ok(MakeRustlsConnect::new(config))
}

/// The shorter way, `with_client_auth_cert`, refuses a certificate of X.509 version 1.
fn client_certificate(identity: &ClientIdentity, provider: &CryptoProvider) -> Result<SingleCertAndKey, String> {
    let chain = files::certificates(&identity.certificate)?;
    let key = provider.key_provider.load_private_key(files::private_key(&identity.key)?);
    let key = key.map_err(|error| files::unreadable(&identity.key, error))?;
    Ok(CertifiedKey::new(chain, key).into())
}
