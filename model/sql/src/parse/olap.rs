//! Reads the clauses that Doris and StarRocks give to tables, views and refreshes.

use sqlparser::tokenizer::Token;

use super::{Parsed, Reader, unsupported};
use crate::ast::{Distribution, IncrementMode, KeyModel, Maintenance, Olap, Statement, StreamDef, TableDef};
use crate::dialect::{Dialect, Family};

const BUCKETS_MAX: u32 = 8192;

impl Reader {
    /// What follows a table's columns.
    pub(super) fn table_clauses(&mut self, table: &mut TableDef) -> Parsed<()> {
        let mut model = if self.dialect.is_olap() { self.key_model(table)? } else { None };
        if self.dialect.family() == Family::Postgres && self.at_declared_partitioning() {
            self.expect("PARTITION BY")?;
            table.partition_key = Some(self.parser.parse_expr()?.to_string().into());
        }
        table.partitioning = self.partitioning()?;
        if self.dialect.is_olap() && table.primary_key.is_empty() && (self.at("DISTRIBUTED") || self.at("PROPERTIES")) {
            model.get_or_insert_with(|| KeyModel::Duplicate(vec![table.columns[0].name.clone()]));
        }
        if let Some(model) = model {
            let distribution = self.distribution()?;
            let properties = self.properties()?;
            table.olap = Some(Olap { model, distribution, properties });
        }
        Ok(())
    }

    /// PostgreSQL's clause ends the statement. mvcheck's own goes on to list the partitions.
    fn at_declared_partitioning(&self) -> bool {
        let rest = (0..).map(|index| &self.parser.peek_nth_token_ref(index).token).take_while(|it| **it != Token::EOF);
        let lists =
            |token: &Token| ["partition", "partitions"].iter().any(|it| token.to_string().eq_ignore_ascii_case(it));
        self.at("PARTITION BY") && !rest.skip(1).any(lists)
    }

    pub(super) fn comment(&mut self) -> Parsed<()> {
        self.eat("COMMENT").then(|| self.parser.parse_literal_string()).transpose()?;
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
        let key = self.names()?;
        self.comment()?;
        if !unique {
            return Ok(Some(KeyModel::Duplicate(key)));
        }
        table.primary_key = key;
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
        if !self.eat("BUCKETS") || self.eat("AUTO") {
            return Ok(Some(Distribution { columns, buckets: 1 }));
        }
        match self.count()? {
            buckets @ 1..=BUCKETS_MAX => Ok(Some(Distribution { columns, buckets })),
            buckets => unsupported(format!("BUCKETS {buckets}")),
        }
    }

    /// How a view's rows are stored, which changes no result. Its partitions follow those of its table.
    pub(super) fn view_layout(&mut self) -> Parsed<()> {
        if self.eat("PARTITION BY") {
            self.parser.parse_expr()?;
        }
        self.distribution().map(drop)
    }

    pub(super) fn stream_def(&mut self) -> Parsed<StreamDef> {
        let name = self.object_if("IF NOT EXISTS")?;
        self.expect("ON TABLE")?;
        let mut stream = StreamDef { name, table: self.object()?, mode: IncrementMode::default() };
        self.comment()?;
        for (property, value) in self.properties()? {
            match (property.as_str(), value.parse()) {
                ("type", Ok(mode)) => stream.mode = mode,
                ("show_initial_rows", _) if value.eq_ignore_ascii_case("false") => {}
                _ => return unsupported(format!("\"{property}\" = \"{value}\"")),
            }
        }
        Ok(stream)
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
