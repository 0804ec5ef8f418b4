//! Type and collation names.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, ident, unsupported};
use crate::dialect::{Dialect, Family};
use crate::types::{Collation, Exotic, NamedType, TextKind, Type};

impl Reader {
    /// Goes by the printed name: `sqlparser` has over a hundred variants for these few types.
    pub(super) fn data_type(&self, data_type: &sp::DataType) -> Parsed<Type> {
        let printed = match data_type {
            sp::DataType::Custom(name, modifiers) if modifiers.is_empty() => self.unquoted(name),
            sp::DataType::Custom(name, modifiers) if !self.has_listed(name, modifiers.len()) => {
                return unsupported(name);
            }
            other => other.to_string(),
        };
        let printed = printed.to_ascii_uppercase();
        let sizes: Vec<u32> = printed.split(['(', ',', ')']).filter_map(|part| part.trim().parse().ok()).collect();
        let words: Vec<&str> = printed.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let family = self.dialect.family();
        let unsigned = words.contains(&"UNSIGNED");
        let integer = |bits| Type::Integer { bits: if family == Family::Sqlite { 64 } else { bits }, unsigned };
        let text = |kind| Type::Text { kind, collation: self.dialect.default_collation() };
        let length = sizes.first().copied().filter(|_| family != Family::Sqlite);
        let named = |name, labels| NamedType { name, spelling: data_type.to_string(), labels }.interned();
        let other = || Type::Exotic(Exotic::Other(named(printed.as_str().into(), Vec::new())));
        let is_postgres = family == Family::Postgres;
        Ok(match words[0] {
            _ if printed.is_empty() => return unsupported("a column without a type"),
            "ENUM" if let sp::DataType::Enum(members, None) = data_type => {
                let label = |(sp::EnumMember::Name(label) | sp::EnumMember::NamedValue(label, _)): &_| label.clone();
                Type::Exotic(Exotic::Enum(named(printed.as_str().into(), members.iter().map(label).collect())))
            }
            _ if matches!(data_type, sp::DataType::Array(_)) || words.contains(&"ZEROFILL") => other(),
            "TIMESTAMP" | "TIMESTAMPTZ"
                if is_postgres && (printed.contains("WITH TIME ZONE") || printed.contains("TZ")) =>
            {
                Type::Instant
            }
            _ if printed.contains("WITH TIME ZONE") => other(),
            "BPCHAR" if is_postgres => text(TextKind::Char(length.unwrap_or(0))),
            "DECIMAL" | "DEC" | "NUMERIC" if is_postgres && sizes.is_empty() => Type::NUMERIC,
            // SQLite has no such types. A column of any of them keeps a whole number as an integer.
            "DECIMAL" | "DEC" | "NUMERIC" | "NUMBER" if family == Family::Sqlite => integer(64),
            "DATE" | "DATETIME" | "TIMESTAMP" | "STRING" if family == Family::Sqlite => text(TextKind::UnlessNumber),
            "BOOL" | "BOOLEAN" => Type::Boolean,
            "TINYINT" => integer(8),
            "SMALLINT" | "INT2" => integer(16),
            "MEDIUMINT" => integer(24),
            "INT" | "INTEGER" | "INT4" => integer(32),
            "SIGNED" if self.dialect == Dialect::StarRocks => integer(32),
            "BIGINT" | "INT8" | "SIGNED" | "UNSIGNED" => integer(64),
            "DECIMAL" | "DEC" | "NUMERIC" | "NUMBER" if !unsigned => {
                let default = match family {
                    Family::MySql => 10,
                    Family::Presto => 38,

                    _ => 0,
                };
                match (sizes.first().copied().unwrap_or(default), sizes.get(1).copied().unwrap_or(0)) {
                    (precision @ 1..=65, scale @ 0..=28) if scale <= precision => {
                        Type::Decimal { precision: precision as u8, scale: scale as u8 }
                    }
                    _ => other(),
                }
            }
            "DOUBLE" | "FLOAT8" | "REAL" | "FLOAT" | "FLOAT4" if sizes.is_empty() && !unsigned => {
                match (words[0], family) {
                    ("FLOAT", Family::MySql | Family::Presto)
                    | ("REAL" | "FLOAT4", Family::Postgres | Family::Presto) => Type::Real,
                    _ => Type::Double,
                }
            }
            "CHAR" | "CHARACTER" if !words.contains(&"VARYING") && family != Family::MySql && length.is_none() => {
                text(if family == Family::Sqlite { TextKind::Lob } else { TextKind::Char(1) })
            }
            "CHAR" | "CHARACTER" if !words.contains(&"VARYING") => text(length.map_or(TextKind::Lob, TextKind::Char)),
            "CHAR" | "CHARACTER" | "VARCHAR" | "NVARCHAR" => text(length.map_or(TextKind::Lob, TextKind::Varchar)),
            "TEXT" | "MEDIUMTEXT" | "LONGTEXT" | "CLOB" | "STRING" => text(TextKind::Lob),
            "BINARY" if family == Family::MySql && length.is_some() => other(),
            "BINARY" | "VARBINARY" => Type::Binary { length },
            "BLOB" | "MEDIUMBLOB" | "LONGBLOB" | "BYTEA" => Type::Binary { length: None },
            "DATE" => Type::Date,
            "DATETIME" | "TIMESTAMP" => Type::Timestamp,
            "TIME" if sizes.is_empty() && (is_postgres || family == Family::MySql) => Type::Exotic(Exotic::Time),
            "JSON" => Type::Exotic(Exotic::Json),
            "XML" | "XMLTYPE" => Type::Exotic(Exotic::Xml),
            "GEOMETRY" | "POINT" | "LINESTRING" | "POLYGON" => Type::Exotic(Exotic::Geometry),
            "UUID" => Type::Exotic(Exotic::Uuid),
            "INTERVAL" if words.contains(&"YEAR") => Type::Exotic(Exotic::IntervalYearToMonth),
            "INTERVAL" => Type::Exotic(Exotic::IntervalDayToSecond),
            "SERIAL" | "BIGSERIAL" | "SMALLSERIAL" => return unsupported(format!("the type {data_type}")),
            "YEAR" if family == Family::MySql => other(),
            _ if let sp::DataType::Custom(name, _) = data_type => {
                let mut parts = name.0.iter().rev().filter_map(|part| part.as_ident());
                let mut name = parts.next().map_or_else(|| printed.as_str().into(), ident);
                if let Some(schema) = parts.next() {
                    name = name.qualified_by(&ident(schema), schema.quote_style.is_some());
                }
                Type::Exotic(Exotic::UserDefined(named(name, Vec::new())))
            }
            _ => other(),
        })
    }

    /// Whether commas stand between a type's modifiers. `sqlparser` takes any words for them, and so would read
    /// `PROJECTION p (SELECT x)` as a column.
    fn has_listed(&self, name: &sp::ObjectName, modifiers: usize) -> bool {
        let Some(last) = name.0.last().and_then(sp::ObjectNamePart::as_ident) else { return false };
        let tokens = (0..self.parser.index()).map(|index| self.parser.token_at(index));
        let after_name = tokens.skip_while(|it| it.span != last.span).map(|it| &it.token);
        let commas = after_name.take_while(|it| **it != Token::RParen).filter(|it| **it == Token::Comma);
        commas.count() + 1 == modifiers
    }

    pub(super) fn collation(&self, name: &str) -> Parsed<Collation> {
        match name.trim_start_matches("pg_catalog.").trim_matches(['"', '\'', '`']).to_ascii_lowercase().as_str() {
            "utf8mb4_general_ci" | "utf8_general_ci" => Ok(Collation::CaseInsensitive),
            "utf8mb4_bin" => Ok(Collation::PaddedBinary),
            "utf8mb4_0900_bin" | "c" => Ok(Collation::Binary),
            "binary" if self.dialect.family() != Family::MySql => Ok(Collation::Binary),
            "nocase" => Ok(Collation::NoCase),
            _ => unsupported(format!("COLLATE {name}")),
        }
    }
}
