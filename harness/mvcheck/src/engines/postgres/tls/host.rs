//! Whether a certificate is for this host, by libpq's rule. Unlike the web's, it falls back on the common name.

use std::net::IpAddr;

use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::certificate::Certificate;
use super::chain::Chain;

pub fn is_for(certificate: &Certificate, chain: &Chain, host: &str) -> bool {
    let Ok(extension) = certificate.fields.get::<SubjectAltName>() else { return false };
    let names = extension.map(|(_, names)| names.0).unwrap_or_default();
    let address = host.parse::<IpAddr>().ok();
    let is_match = |name: &GeneralName| match (name, address) {
        (GeneralName::DnsName(name), _) => matches(name.as_str(), host),
        (GeneralName::IpAddress(bytes), Some(IpAddr::V4(address))) => bytes.as_bytes() == address.octets(),
        (GeneralName::IpAddress(bytes), Some(IpAddr::V6(address))) => bytes.as_bytes() == address.octets(),
        _ => false,
    };
    if names.iter().any(is_match) {
        return true;
    }
    let is_of_same_kind = |name: &GeneralName| match name {
        GeneralName::DnsName(_) => address.is_none(),
        GeneralName::IpAddress(_) => address.is_some(),
        _ => false,
    };
    // Nothing has checked the common name against an authority's constraints.
    if names.iter().any(is_of_same_kind) || chain.constrains_names {
        return false;
    }
    common_name(certificate).is_some_and(|name| matches(name, host))
}

fn common_name(certificate: &Certificate) -> Option<&str> {
    let mut attributes = certificate.fields.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME)?;
    str::from_utf8(name.value.value()).ok()
}

/// A `*` stands for the whole first label.
fn matches(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => !domain.is_empty() && domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DnType, KeyPair};

    use super::*;

    fn certificate(common_name: &str, names: &[&str]) -> Certificate {
        let names: Vec<String> = names.iter().map(ToString::to_string).collect();
        let mut parameters = CertificateParams::new(names).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, common_name);
        Certificate::parse(parameters.self_signed(&KeyPair::generate().unwrap()).unwrap().der()).unwrap()
    }

    #[test]
    fn the_common_name_counts_only_without_a_name_of_the_hosts_kind() {
        for (common_name, names, host, expected) in [
            ("DB.example", &[][..], "db.example", true),
            ("db.example", &["other.example"], "db.example", false),
            ("db.example", &["10.0.0.1"], "db.example", true),
            ("10.0.0.1", &["db.example"], "10.0.0.1", true),
            ("10.0.0.1", &["10.0.0.2"], "10.0.0.1", false),
            ("x", &["::1"], "::1", true),
            ("x", &["*.example"], "db.example", true),
            ("x", &["*.example"], "a.db.example", false),
            ("x", &["*.example"], "example", false),
        ] {
            let found = is_for(&certificate(common_name, names), &Chain { constrains_names: false }, host);
            assert_eq!(found, expected, "{common_name} {names:?} {host}");
        }
        assert!(!is_for(&certificate("db.example", &[]), &Chain { constrains_names: true }, "db.example"));
    }
}
