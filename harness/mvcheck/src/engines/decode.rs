//! Values from the text in which servers send them. What does not fit its type stays text, for the judge to see.

use mvcheck_sql::Value;
use rust_decimal::Decimal;

/// An integer if there is no point, else a decimal. One that is too long loses digits of its fraction only.
pub fn exact(text: &str) -> Option<Value> {
    Value::parse_exact(text).or_else(|| {
        let (whole, fraction) = text.split_once('.')?;
        let whole: i128 = whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit.is_ascii_digit()))?;
        Some(text.parse::<Decimal>().map_or(Value::Int(whole), Value::Decimal))
    })
}

pub fn double(text: &str) -> Option<Value> {
    text.parse().ok().map(Value::Float)
}

/// A single-precision number is printed with only the digits that tell it from other single-precision numbers.
pub fn single(text: &str) -> Option<Value> {
    text.parse::<f32>().ok().map(|float| Value::Float(float.into()))
}

pub fn hexadecimal(text: &str) -> Option<Value> {
    hex::decode(text).ok().map(|bytes| Value::Bytes(bytes.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_decimals_keep_their_whole_part() {
        let shown = |text| exact(text).map(|value| value.to_string());
        assert_eq!(shown("1.50").unwrap(), "1.50");
        assert_eq!(shown("18446744073709551615.333333333333333333").unwrap(), "18446744073709551615.333333333");
        assert_eq!(
            shown("-85070591730234615847396907784232501249.25").unwrap(),
            "-85070591730234615847396907784232501249"
        );
        assert_eq!(shown("1.5x"), None);
        assert_eq!(shown(&"9".repeat(60)), None);
    }
}
