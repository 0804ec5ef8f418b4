//! Reads the clauses that Doris and StarRocks give to tables, views and refreshes.

use sqlparser::ast as sp;
use sqlparser::tokenizer::Token;
use strum::VariantArray;

use super::{Parsed, Reader, unsupported};
use crate::ast::{
    AggregateType, Distribution, IncrementMode, KeyModel, Maintenance, Olap, PartitionKey, Statement, StreamDef,
    TableDef, ViewDef,
};
use crate::dialect::{Dialect, Family};
use crate::name::Name;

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
        if self.dialect.family() == Family::Presto && self.eat("WITH") {
            table.partitioned_by = self.with_properties(&["format"])?;
        } else if self.eat("AUTO PARTITION BY RANGE") || self.eat("AUTO PARTITION BY LIST") {
            table.partitioned_by = self.partition_keys()?;
            self.parenthesised(|_| Ok(()))?;
        } else if self.dialect == Dialect::StarRocks && self.eat("PARTITION BY") {
            table.partitioned_by = self.partition_keys()?;
        }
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
        let Some(word) = ["UNIQUE", "PRIMARY", "DUPLICATE", "AGGREGATE"].into_iter().find(|word| self.eat(word)) else {
            return Ok(None);
        };
        self.expect("KEY")?;
        if !table.primary_key.is_empty() {
            return unsupported("a PRIMARY KEY beside a key model");
        }
        let key = self.names()?;
        self.comment()?;
        Ok(Some(match word {
            "DUPLICATE" => KeyModel::Duplicate(key),
            "AGGREGATE" => KeyModel::Aggregate(key),
            _ => {
                table.primary_key = key;
                if word == "UNIQUE" { KeyModel::Unique } else { KeyModel::Primary }
            }
        }))
    }

    /// Whether the table that is being read is an Aggregate Key table, whose columns `sqlparser` cannot read.
    pub(super) fn has_aggregate_key(&self) -> bool {
        let word = |index| self.parser.peek_nth_token_ref(index).token.to_string().to_ascii_uppercase();
        let mut rest = (0..).take_while(|index| self.parser.peek_nth_token_ref(*index).token != Token::EOF);
        self.dialect.is_olap() && rest.any(|index| word(index) == "AGGREGATE" && word(index + 1) == "KEY")
    }

    pub(super) fn merged_column(&mut self, table: &mut TableDef) -> Parsed<()> {
        let name = self.parser.parse_identifier()?;
        let mut source = sp::ColumnDef { name, data_type: self.parser.parse_data_type()?, options: Vec::new() };
        let merge = AggregateType::VARIANTS.iter().copied().find(|merge| self.eat(&merge.to_string()));
        while let Some(option) = self.parser.parse_optional_column_option()? {
            source.options.push(sp::ColumnOptionDef { name: None, option });
        }
        self.column_def(&source, table)?;
        table.columns.last_mut().expect("it has just been added").merge = merge;
        Ok(())
    }

    /// What follows `ALTER TABLE table`, if it makes or drops a rollup.
    pub(super) fn rollup_change(&mut self, table: &Name) -> Parsed<Option<Statement>> {
        Ok(if self.dialect.is_olap() && self.eat("ADD ROLLUP") {
            Some(Statement::CreateView(ViewDef::rollup(self.name()?, table.clone(), self.names()?)))
        } else if self.dialect.is_olap() && self.eat("DROP ROLLUP") {
            Some(Statement::DropView(self.name()?))
        } else {
            None
        })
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

    /// The keys of a view's partitions. Its buckets change no result.
    pub(super) fn view_layout(&mut self) -> Parsed<Vec<PartitionKey>> {
        let keys = if self.eat("PARTITION BY") { self.partition_keys()? } else { Vec::new() };
        self.distribution().map(|_| keys)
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
