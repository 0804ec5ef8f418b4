//! A type as one integer, so that SQL can hand it to the engine's functions.

use mvcheck_sql::{Collation, Exotic, TextKind, Type};

const COLLATIONS: [Collation; 4] =
    [Collation::CaseInsensitive, Collation::PaddedBinary, Collation::Binary, Collation::NoCase];

/// The low byte is the kind, the next a detail, and the rest a size.
pub fn of(ty: Type) -> i64 {
    let (kind, detail, size): (i64, u8, u32) = match ty {
        Type::Unknown => (0, 0, 0),
        Type::Boolean => (1, 0, 0),
        Type::Integer { bits, unsigned } => (2, unsigned.into(), bits.into()),
        Type::Decimal { precision, scale } => (3, scale, precision.into()),
        Type::Real => (4, 0, 0),
        Type::Double => (5, 0, 0),
        Type::Text { kind, collation } => {
            let collation = COLLATIONS.iter().position(|known| *known == collation).unwrap_or_default() as u8;
            match kind {
                TextKind::Char(length) => (6, collation, length),
                TextKind::Varchar(length) => (7, collation, length),
                TextKind::Lob | TextKind::UnlessNumber => (8, collation, 0),
            }
        }
        Type::Binary { length } => (9, length.is_some().into(), length.unwrap_or_default()),
        Type::Date => (10, 0, 0),
        Type::Timestamp | Type::Instant => (11, 0, 0),
        // Nothing is computed with these, so one stands for all.
        Type::Exotic(_) => (12, 0, 0),
    };
    kind | i64::from(detail) << 8 | i64::from(size) << 16
}

pub fn to_type(tag: i64) -> Type {
    let detail = (tag >> 8) as u8;
    let size = (tag >> 16) as u32;
    let text = |kind| Type::Text { kind, collation: COLLATIONS[usize::from(detail) % COLLATIONS.len()] };
    match tag as u8 {
        1 => Type::Boolean,
        2 => Type::Integer { bits: size as u8, unsigned: detail == 1 },
        3 => Type::Decimal { precision: size as u8, scale: detail },
        4 => Type::Real,
        5 => Type::Double,
        6 => text(TextKind::Char(size)),
        7 => text(TextKind::Varchar(size)),
        8 => text(TextKind::Lob),
        9 => Type::Binary { length: (detail == 1).then_some(size) },
        10 => Type::Date,
        11 => Type::Timestamp,
        12 => Type::Exotic(Exotic::Json),
        _ => Type::Unknown,
    }
}
