//! `require_auth`: the ways in which a server may authenticate the user.

use strum::VariantArray;

use crate::engines::spec_error::{SpecError, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    /// The server asks for nothing.
    None,
    Password,
    Md5,
    #[strum(serialize = "scram-sha-256")]
    Scram,
    Gss,
    Sspi,
    Oauth,
}

/// The list names either the methods that are allowed or, each after `!`, those that are not.
pub fn allowed(list: &str) -> Result<Vec<Method>, SpecError> {
    let mistake = || {
        invalid(
            "`require_auth` or PGREQUIREAUTH lists some of none, password, md5, scram-sha-256, gss, sspi and oauth, \
             with `!` before all of them or none",
        )
    };
    let is_negated = list.starts_with('!');
    let prefix = if is_negated { "!" } else { "" };
    let method = |item: &str| item.strip_prefix(prefix)?.parse().ok();
    let named: Vec<Method> = list.split(',').map(method).collect::<Option<_>>().ok_or_else(mistake)?;
    Ok(Method::VARIANTS.iter().copied().filter(|method| named.contains(method) != is_negated).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_allows_or_forbids() {
        assert_eq!(allowed("scram-sha-256,md5"), Ok(vec![Method::Md5, Method::Scram]));
        assert_eq!(allowed("!password,!md5,!gss,!sspi,!oauth"), Ok(vec![Method::None, Method::Scram]));
        for list in ["md5,!password", "!md5,password", "scram", "md5,"] {
            assert!(allowed(list).is_err(), "{list}");
        }
    }
}
