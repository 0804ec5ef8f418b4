//! Reads the clauses that Doris and StarRocks give to tables, views and refreshes.

use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, unsupported};
use crate::ast::{Distribution, KeyModel, Maintenance, Olap, Statement, TableDef};
use crate::dialect::Dialect;

const BUCKETS_MAX: u32 = 8192;

impl Reader {
    /// What follows a table's columns.
    pub(super) fn table_clauses(&mut self, table: &mut TableDef) -> Parsed<()> {
        let model = if self.dialect.is_olap() { self.key_model(table)? } else { None };
        table.partitioning = self.partitioning()?;
        if let Some(model) = model {
            let (distribution, properties) = (self.distribution()?, self.properties()?);
            table.olap = Some(Olap { model, distribution, properties });
        }
        Ok(())
    }

    fn key_model(&mut self, table: &mut TableDef) -> Parsed<Option<KeyModel>> {
        if self.eat("ENGINE") {
            self.expect_token(Token::Eq)?;
            self.expect("OLAP")?;
        }
        let unique = self.eat("UNIQUE KEY");
        if !unique && !self.eat("DUPLICATE KEY") {
            return Ok(None);
        }
        if !table.primary_key.is_empty() {
            return unsupported("a PRIMARY KEY beside a key model");
        }
        if !unique {
            return Ok(Some(KeyModel::Duplicate(self.names()?)));
        }
        table.primary_key = self.names()?;
        Ok(Some(KeyModel::Unique))
    }

    pub(super) fn distribution(&mut self) -> Parsed<Option<Distribution>> {
        let columns = if self.eat("DISTRIBUTED BY HASH") {
            self.names()?
        } else if self.eat("DISTRIBUTED BY RANDOM") {
            Vec::new()
        } else {
            return Ok(None);
        };
        self.expect("BUCKETS")?;
        match self.count()? {
            buckets @ 1..=BUCKETS_MAX => Ok(Some(Distribution { columns, buckets })),
            buckets => unsupported(format!("BUCKETS {buckets}")),
        }
    }

    pub(super) fn properties(&mut self) -> Parsed<Vec<(String, String)>> {
        if !self.eat("PROPERTIES") {
            return Ok(Vec::new());
        }
        self.parenthesised(|reader| {
            reader.list(|reader| {
                let name = reader.parser.parse_literal_string()?;
                reader.expect_token(Token::Eq)?;
                Ok((name, reader.parser.parse_literal_string()?))
            })
        })
    }

    /// What follows REFRESH in a view's definition.
    pub(super) fn view_method(&mut self) -> Option<Maintenance> {
        if !self.dialect.is_olap() {
            return self.method();
        }
        let method = if self.eat("INCREMENTAL") {
            Some(Maintenance::Fast)
        } else if self.eat("AUTO") {
            Some(Maintenance::Force)
        } else {
            self.method()
        };
        let _ = self.eat("ON MANUAL") || self.eat("MANUAL");
        method
    }

    /// What ends `REFRESH MATERIALIZED VIEW v`.
    pub(super) fn refresh_method(&mut self) -> Parsed<Option<Maintenance>> {
        let dialect = self.dialect;
        match dialect {
            Dialect::Doris if self.eat("AUTO") => Ok(None),
            Dialect::Doris if self.eat("INCREMENTAL") => Ok(Some(Maintenance::Fast)),
            Dialect::Doris => self.expect("COMPLETE").map(|()| Some(Maintenance::Complete)),
            Dialect::StarRocks => {
                let method = self.eat("FORCE").then_some(Maintenance::Complete);
                self.expect("WITH SYNC MODE").map(|()| method)
            }
            _ => Ok(self.method()),
        }
    }

    pub(super) fn operate(&mut self, granted: bool) -> Parsed<Statement> {
        self.eat("USER");
        Ok(Statement::Operate { user: self.name()?, granted })
    }
}
