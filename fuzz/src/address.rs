//! Text follows the password in a server's URL. Nothing that mvcheck says of the URL has the password.

use mvcheck::engines::{EngineSpec, mask_passwords};

const PASSWORD: &str = "Zq7hunter9Qz";

pub fn check(bytes: &[u8]) -> bool {
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains(PASSWORD)) else { return false };
    let mut is_accepted = false;
    for scheme in ["postgres", "oceanbase", "doris", "clickhouse"] {
        let said = match format!("{scheme}://me:{PASSWORD}@{text}").parse::<EngineSpec>() {
            Ok(engine) => {
                is_accepted = true;
                engine.to_string()
            }
            Err(error) => mask_passwords(&error.to_string()),
        };
        assert!(!said.contains(PASSWORD), "{said}");
    }
    is_accepted
}
