//! One request to ClickHouse's HTTP interface.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ureq::Agent;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};

use crate::engines::address::{Address, Endpoint, TlsMode, Trust};
use crate::engines::remote::ClientError;

/// Less than any server keeps an idle socket, so that none is closed under a request.
const IDLE_TIME_MAX: Duration = Duration::from_secs(1);
const BODY_BYTES_MAX: u64 = 1 << 30;

#[derive(Clone)]
pub struct HttpInterface {
    agent: Agent,
    url: String,
    authorization: String,
}

pub struct HttpAnswer {
    pub status: u16,
    pub body: String,
}

impl HttpInterface {
    /// The error is about the file of `ca`.
    pub fn of(address: &Address) -> Result<Self, String> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // The password goes to the server that the user has named, and nowhere else.
            .proxy(None)
            .max_redirects(0)
            .max_idle_age(IDLE_TIME_MAX)
            .user_agent(concat!("mvcheck/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls(address.tls.trust.as_ref())?);
        let scheme = if address.tls.mode == TlsMode::Off { "http" } else { "https" };
        let (Endpoint::Host(host) | Endpoint::Socket(host)) = &address.endpoint;
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let port = address.port.map(|port| format!(":{port}")).unwrap_or_default();
        let user = address.user.as_deref().unwrap_or("default");
        let password = address.password("CLICKHOUSE_PASSWORD").unwrap_or_default();
        Ok(Self {
            agent: config.build().into(),
            url: format!("{scheme}://{host}{port}/"),
            authorization: format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))),
        })
    }

    pub fn post(&self, parameters: &[(&str, &str)], statement: &str) -> Result<HttpAnswer, ClientError> {
        let lost = |error: ureq::Error| match error {
            ureq::Error::BodyExceedsLimit(_) => ClientError::Unsupported("results of more than 1 GiB".into()),
            error => ClientError::Lost(error.to_string()),
        };
        let request = self.agent.post(&self.url).query_pairs(parameters.iter().copied());
        let mut response = request.header("Authorization", &self.authorization).send(statement).map_err(lost)?;
        let body = response.body_mut().with_config().limit(BODY_BYTES_MAX).read_to_vec().map_err(lost)?;
        Ok(HttpAnswer { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into() })
    }
}

fn tls(trust: Option<&Trust>) -> Result<TlsConfig, String> {
    let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|it| Certificate::from_der(it));
    let mut roots = Vec::new();
    if let Some(path) = trust.and_then(|it| it.authorities.file()) {
        let unreadable = |why: String| format!("cannot read {}: {why}", path.display());
        for item in parse_pem(&fs::read(path).map_err(|error| unreadable(error.to_string()))?) {
            if let PemItem::Certificate(root) = item.map_err(|error| unreadable(error.to_string()))? {
                roots.push(root);
            }
        }
        if roots.is_empty() {
            return Err(unreadable("it has no certificate in PEM form".into()));
        }
    }
    // The provider that the other clients have. It builds much faster than the default one.
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::from(public.chain(roots)))
        .disable_verification(trust.is_none());
    Ok(config.build())
}
