//! Reads a table of a user's schema for simulation, without the parts that act on rows by themselves.
//!
//! Generated ids, foreign keys and storage options have no bearing on how a view is maintained. A script that is
//! replayed must keep them, and so cannot be followed; a table that mvcheck fills itself can do without.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;

use super::{ParseError, Parsed, Reader, ident};
use crate::ast::TableDef;
use crate::dialect::Dialect;
use crate::name::Name;

/// A foreign key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub table: Name,
    pub columns: Vec<Name>,
    pub parent: Name,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<Name>,
}

/// A `CREATE TABLE`, and the foreign keys that were taken out of it.
pub fn parse_table_outline(text: &str, dialect: Dialect) -> Result<(TableDef, Vec<Reference>), ParseError> {
    Reader::new(text, dialect)?.whole(text, outline)
}

fn outline(reader: &mut Reader) -> Parsed<(TableDef, Vec<Reference>)> {
    if !reader.eat("CREATE TABLE") {
        // If mvcheck cannot read the statement at all, that is the better message.
        reader.statement()?;
        reader.end()?;
        return Err(ParseError::Sql("expected CREATE TABLE".into()).into());
    }
    reader.eat("IF NOT EXISTS");
    let name = reader.object()?;
    let (mut columns, mut constraints) = reader.parser.parse_columns()?;

    let mut keys = Vec::new();
    for column in &mut columns {
        match column.data_type.to_string().to_ascii_uppercase().as_str() {
            "SERIAL" | "SMALLSERIAL" => column.data_type = sp::DataType::Int(None),
            "BIGSERIAL" => column.data_type = sp::DataType::BigInt(None),
            _ => {}
        }
        column.options.retain(|option| match &option.option {
            sp::ColumnOption::ForeignKey(key) => {
                keys.push(sp::ForeignKeyConstraint { columns: vec![column.name.clone()], ..key.clone() });
                false
            }
            sp::ColumnOption::Generated { generation_expr, .. } => generation_expr.is_some(),
            sp::ColumnOption::Default(value) => !matches!(value, sp::Expr::Function(_)),
            option => !matches!(
                option,
                sp::ColumnOption::DialectSpecific(_) | sp::ColumnOption::OnUpdate(_) | sp::ColumnOption::Identity(_)
            ),
        });
    }
    constraints.retain(|constraint| {
        let sp::TableConstraint::ForeignKey(key) = constraint else { return true };
        keys.push(key.clone());
        false
    });

    let options = ["ENGINE", "AUTO_INCREMENT", "COMMENT", "DEFAULT CHARSET"];
    while !reader.dialect.is_olap() && options.iter().any(|option| reader.eat(option)) {
        reader.eat_token(Token::Eq);
        reader.parser.advance_token();
    }
    let table = reader.table_of(name.clone(), &columns, &constraints)?;
    let reference = |key: &sp::ForeignKeyConstraint| {
        let (columns, parent_columns) =
            (key.columns.iter().map(ident).collect(), key.referred_columns.iter().map(ident).collect());
        Ok(Reference {
            table: name.clone(),
            columns,
            parent: reader.split_object(&key.foreign_table)?.1,
            parent_columns,
        })
    };
    Ok((table, keys.iter().map(reference).collect::<Parsed<_>>()?))
}
