//! Throw-away certificates, their authorities and their revocation lists.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DnType, IsCa, Issuer, KeyIdMethod, KeyPair,
    RevokedCertParams, SigningKey, date_time_ymd,
};
use x509_cert::der::asn1::BitString;
use x509_cert::der::{Decode, Encode};

pub struct Certificate {
    pub certificate: PathBuf,
    pub key: PathBuf,
    parameters: CertificateParams,
    key_pair: KeyPair,
}

/// For a server or a user with this common name, and with these alternative names.
pub fn named(common_name: &str, alternatives: &[&str]) -> CertificateParams {
    let alternatives: Vec<String> = alternatives.iter().map(ToString::to_string).collect();
    let mut parameters = CertificateParams::new(alternatives).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters
}

pub fn authority(common_name: &str) -> CertificateParams {
    let mut parameters = named(common_name, &[]);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters
}

pub fn expired(mut parameters: CertificateParams) -> CertificateParams {
    parameters.not_after = date_time_ymd(2001, 1, 1);
    parameters
}

impl Certificate {
    /// One for `localhost` that is its own authority.
    pub fn write_to(folder: &Path) -> Self {
        Self::new(&folder.join("server"), named("server", &["localhost"]), None)
    }

    /// Writes `STEM.crt` and `STEM.key`. Without an issuer it is self-signed.
    pub fn new(stem: &Path, mut parameters: CertificateParams, issuer: Option<&Self>) -> Self {
        parameters.serial_number = Some(stem.file_name().unwrap().as_encoded_bytes().to_vec().into());
        let key_pair = KeyPair::generate().unwrap();
        let signed = match issuer {
            Some(issuer) => parameters.signed_by(&key_pair, &issuer.issuer()),
            None => parameters.self_signed(&key_pair),
        };
        let made =
            Self { certificate: stem.with_extension("crt"), key: stem.with_extension("key"), parameters, key_pair };
        fs::write(&made.certificate, signed.unwrap().pem()).unwrap();
        fs::write(&made.key, made.key_pair.serialize_pem()).unwrap();
        fs::set_permissions(&made.key, Permissions::from_mode(0o600)).unwrap();
        made
    }

    /// The same in X.509 version 1, which has no extensions, as `openssl x509 -req` made them before OpenSSL 3.2.
    pub fn version_1(stem: &Path, parameters: CertificateParams, issuer: &Self) -> Self {
        let made = Self::new(stem, parameters, Some(issuer));
        let written = pem::parse(fs::read(&made.certificate).unwrap()).unwrap();
        let mut certificate = x509_cert::Certificate::from_der(written.contents()).unwrap();
        certificate.tbs_certificate.version = x509_cert::Version::V1;
        certificate.tbs_certificate.extensions = None;
        let signature = issuer.key_pair.sign(&certificate.tbs_certificate.to_der().unwrap()).unwrap();
        certificate.signature = BitString::from_bytes(&signature).unwrap();
        let rewritten = pem::Pem::new("CERTIFICATE", certificate.to_der().unwrap());
        fs::write(&made.certificate, pem::encode(&rewritten)).unwrap();
        made
    }

    /// Adds an intermediate authority to its file, for a server to send.
    pub fn followed_by(self, intermediate: &Self) -> Self {
        let chain = [&self.certificate, &intermediate.certificate].map(|file| fs::read(file).unwrap());
        fs::write(&self.certificate, chain.concat()).unwrap();
        self
    }

    pub fn write_revocation_list(&self, file: &Path, revoked: &[&Self]) {
        let entry = |certificate: &&Self| RevokedCertParams {
            serial_number: certificate.parameters.serial_number.clone().unwrap(),
            revocation_time: date_time_ymd(2001, 1, 1),
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: date_time_ymd(2001, 1, 1),
            next_update: date_time_ymd(4001, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: revoked.iter().map(entry).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        fs::write(file, list.signed_by(&self.issuer()).unwrap().pem().unwrap()).unwrap();
    }

    fn issuer(&self) -> Issuer<'_, &KeyPair> {
        Issuer::from_params(&self.parameters, &self.key_pair)
    }
}
