//! Reads the keys of partitions that follow the values of their rows.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, ident, unsupported};
use crate::ast::{ExprKind, Function, PartitionKey};

impl Reader {
    /// `WITH (…)`: the keys of Hive's `partitioned_by`. Every other property must begin as one of these does.
    pub(super) fn with_properties(&mut self, harmless: &[&str]) -> Parsed<Vec<PartitionKey>> {
        let mut keys = Vec::new();
        self.parenthesised(|reader| {
            reader.list(|reader| {
                if reader.eat("partitioned_by") {
                    reader.expect_token(Token::Eq)?;
                    reader.expect("ARRAY")?;
                    reader.expect_token(Token::LBracket)?;
                    keys = reader.list(|reader| Ok(quoted_key(&reader.parser.parse_literal_string()?)))?;
                    return reader.expect_token(Token::RBracket);
                }
                let property = reader.parser.parse_expr()?.to_string().to_lowercase();
                if harmless.iter().any(|it| property.starts_with(it)) { Ok(()) } else { unsupported(property) }
            })
        })?;
        Ok(keys)
    }

    /// What follows Doris's and StarRocks's `PARTITION BY`: columns and truncated dates, in parentheses or not.
    pub(super) fn partition_keys(&mut self) -> Parsed<Vec<PartitionKey>> {
        let keys = |reader: &mut Self| reader.list(Self::partition_key);
        if self.at_token(Token::LParen) { self.parenthesised(keys) } else { keys(self) }
    }

    fn partition_key(&mut self) -> Parsed<PartitionKey> {
        let written = self.parser.parse_expr()?;
        if let sp::Expr::Identifier(column) = &written {
            return Ok(ident(column).into());
        }
        if let ExprKind::Call(Function::DateTrunc, arguments) = self.expr(&written)?.kind
            && let [unit, column] = &arguments[..]
            && let Some((unit, column)) = unit.as_literal().and_then(|it| it.as_text()).zip(column.as_column())
        {
            return Ok(PartitionKey { column: column.name.clone(), unit: Some(unit.to_lowercase()) });
        }
        unsupported(format!("PARTITION BY {written}"))
    }
}

/// `column`, or as Iceberg has it `unit(column)`.
fn quoted_key(text: &str) -> PartitionKey {
    match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        Some((unit, column)) => PartitionKey { column: column.into(), unit: Some(unit.to_lowercase()) },
        None => PartitionKey { column: text.into(), unit: None },
    }
}
