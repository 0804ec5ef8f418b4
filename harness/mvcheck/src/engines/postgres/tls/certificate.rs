//! What a certificate says, in any version of X.509. rustls reads only version 3.

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime};
use webpki::RawPublicKeyEntity;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};
use x509_cert::{TbsCertificate, Version};

pub type Algorithms = [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub fields: TbsCertificate,
    pub public_key: SubjectPublicKeyInfoDer<'static>,
    signature: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &CertificateDer) -> der::Result<Self> {
        let parsed = x509_cert::Certificate::from_der(der)?;
        Ok(Self {
            der: der.clone().into_owned(),
            public_key: parsed.tbs_certificate.subject_public_key_info.to_der()?.into(),
            signature: parsed.signature.raw_bytes().into(),
            fields: parsed.tbs_certificate,
        })
    }

    pub fn is_version_1(&self) -> bool {
        self.fields.version == Version::V1
    }

    pub fn is_valid_at(&self, now: UnixTime) -> bool {
        let start = self.fields.validity.not_before.to_unix_duration();
        let end = self.fields.validity.not_after.to_unix_duration();
        (start.as_secs()..=end.as_secs()).contains(&now.as_secs())
    }

    pub fn is_self_issued(&self) -> bool {
        self.fields.issuer == self.fields.subject
    }

    /// Whether it says that it may sign certificates, with this many authorities between it and the server.
    pub fn is_authority(&self, authorities_below: u8) -> bool {
        let Ok(Some((_, constraints))) = self.fields.get::<BasicConstraints>() else { return false };
        let Ok(usage) = self.fields.get::<KeyUsage>() else { return false };
        constraints.ca
            && constraints.path_len_constraint.is_none_or(|most| authorities_below <= most)
            && usage.is_none_or(|(_, usage)| usage.key_cert_sign())
    }

    pub fn constrains_names(&self) -> bool {
        self.extensions().any(|extension| extension.extn_id == NameConstraints::OID)
    }

    /// Whether it limits what it signs in a way that [`Self::is_authority`] does not check.
    pub fn has_other_limits(&self) -> bool {
        self.extensions().any(|extension| match extension.extn_id {
            BasicConstraints::OID | KeyUsage::OID => false,
            NameConstraints::OID | ExtendedKeyUsage::OID => true,
            _ => extension.critical,
        })
    }

    pub fn has_issued(&self, other: &Self, algorithms: &Algorithms) -> bool {
        self.fields.subject == other.fields.issuer
            && other.fields.to_der().is_ok_and(|message| self.has_signed(&message, &other.signature, algorithms))
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithms: &Algorithms) -> bool {
        let Ok(key) = RawPublicKeyEntity::try_from(&self.public_key) else { return false };
        algorithms.iter().any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    }

    fn extensions(&self) -> impl Iterator<Item = &Extension> {
        self.fields.extensions.iter().flatten()
    }
}
