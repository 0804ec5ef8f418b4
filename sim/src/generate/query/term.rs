//! Expressions that are well typed in the dialect and cannot overflow, so that every engine must give a result.

use mvcheck_sql::ast::{
    Aggregate, AggregateFunction, BinaryOp, Expr, ExprKind, Frame, Function, Interval, Query, Select, Signature, Sort,
    SortKey, TimeUnit, Window, WindowFunction,
};
use mvcheck_sql::meaning::SumType;
use mvcheck_sql::profile::Construct;
use mvcheck_sql::resolve::common_type;
use mvcheck_sql::{Collation, Exotic, Meaning, Type, Value};
use strum::VariantArray;

use crate::generate::Generator;
use crate::generate::value::Domain;

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub expr: Expr,
    pub domain: Domain,
}

impl Term {
    pub fn new(expr: impl Into<Expr>, domain: impl Into<Domain>) -> Self {
        Self { expr: expr.into(), domain: domain.into() }
    }

    pub fn ty(&self) -> Type {
        self.domain.ty
    }

    /// Whether arithmetic on it is safe.
    pub fn is_small_number(&self) -> bool {
        self.ty().is_numeric() && self.ty() != Type::Boolean && !self.domain.is_full_range
    }

    /// Whether every engine compares the two, and in the same way.
    pub fn is_comparable_with(&self, other: &Self, meaning: Meaning) -> bool {
        let a = self.ty();
        let b = other.ty();
        // Where exact arithmetic does not widen, a large integer overflows at a decimal's scale.
        let is_narrow = |ty: Type| ty.is_float() || (ty.scale() > 0 && meaning.sum_of_bigints == SumType::Bigint);
        let loses_digits = (self.domain.is_full_range && is_narrow(b)) || (other.domain.is_full_range && is_narrow(a));
        match (a, b) {
            (Type::Boolean, _) | (_, Type::Boolean) => a == b,
            _ if a.is_text() && b.is_text() => !meaning.dynamic_types || a.collation() == b.collation(),
            (Type::Binary { .. }, Type::Binary { .. }) => true,
            (Type::Exotic(Exotic::Time | Exotic::Uuid), _) => a == b,
            _ => (a.is_numeric() && b.is_numeric() && !loses_digits) || (a.is_temporal() && b.is_temporal()),
        }
    }

    fn call(self, function: Function, more: impl IntoIterator<Item = Expr>, domain: impl Into<Domain>) -> Self {
        Self::new(Expr::call(function, [self.expr].into_iter().chain(more).collect()), domain)
    }
}

/// A number whose last digits are the engine's own.
pub const INEXACT: Domain = Domain { ty: Type::Double, is_full_range: true };

/// Whether MIN and MAX take it.
fn is_ordered(ty: Type) -> bool {
    ty == Type::Exotic(Exotic::Time) || !matches!(ty, Type::Boolean | Type::Exotic(_))
}

fn int(int: i64) -> Expr {
    Expr::literal(int)
}

impl Generator<'_> {
    /// One of the terms that pass the test.
    pub fn term_where(&mut self, scope: &[Term], test: impl Fn(&Term) -> bool) -> Option<Term> {
        self.choices.pick(scope.iter().filter(|term| test(term))).cloned()
    }

    /// A term of the scope, now and then inside an expression.
    pub fn term(&mut self, scope: &[Term]) -> Term {
        let term = self.term_where(scope, |_| true).unwrap_or_else(|| Term::new(int(1), Type::INT));
        if self.sometimes(Construct::Expression, 30) { self.wrapped(term, scope) } else { term }
    }

    pub fn literal_term(&mut self) -> Term {
        let text = Type::text(self.options.dialect.default_collation());
        let ty = if self.sometimes(Construct::Text, 30) { text } else { Type::INT };
        Term::new(self.constant(ty.into()), ty)
    }

    /// An expression around the term. Its other operands come from the scope.
    pub fn wrapped(&mut self, term: Term, scope: &[Term]) -> Term {
        // In SQLite a computed text has lost its column's collation.
        let computed = if term.ty().is_text() && self.profile.meaning.dynamic_types {
            Type::text(Collation::Binary).into()
        } else {
            term.domain
        };
        match self.choices.below(10) {
            0 | 1 => {
                let fallback = self.constant(term.domain);
                term.call(Function::Coalesce, [fallback], computed)
            }
            2 => {
                let branches = vec![(self.predicate(scope), term.expr)];
                let otherwise = self.choices.percent(60).then(|| self.constant(term.domain).into());
                Term::new(ExprKind::Case { branches, otherwise }, computed)
            }
            3 if self.choices.percent(30) => Term::new(term.expr.is_null(), Type::Boolean),
            3 if self.choices.percent(40) => Term::new(self.test_of(term, scope), Type::Boolean),
            _ if (term.is_small_number() || term.ty().is_temporal())
                && self.sometimes(Construct::ReportFunction, 50) =>
            {
                self.reporting_call(term)
            }
            _ if term.is_small_number() => self.numeric(term, scope),
            _ if term.ty().is_text() => self.textual(term, computed),
            _ if term.ty().is_temporal() => self.bucket(term),
            _ => term,
        }
    }

    fn numeric(&mut self, term: Term, scope: &[Term]) -> Term {
        debug_assert!(term.is_small_number(), "arithmetic on {term:?} could overflow");
        let domain = term.domain;
        // An unsigned result cannot go below 0.
        let is_signed = |term: &Term| term.is_small_number() && !term.ty().is_unsigned();
        let other = self.term_where(scope, |other| is_signed(other) && is_signed(&term));
        match (self.choices.below(9), other) {
            (0 | 1, Some(other)) => {
                let ty = common_type(term.ty(), other.ty()).unwrap_or(term.ty());
                let product = if self.uses(Construct::Multiply) { BinaryOp::Multiply } else { BinaryOp::Add };
                let op = self.choices.one_of([BinaryOp::Add, BinaryOp::Subtract, product]);
                Term::new(term.expr.binary(op, other.expr), ty)
            }
            (2, _) if is_signed(&term) => Term::new(ExprKind::Negate(term.expr.into()), domain),
            (3, _) if domain.ty.is_integer() => Term::new(term.expr.binary(BinaryOp::Remainder, int(2)), domain),
            (4, _) => self.any_call(term, domain),
            (5, _) => term.call(Function::Nullif, [int(1)], domain),
            (6, _) if domain.ty.is_exact() => {
                let text = Type::text(self.options.dialect.default_collation());
                let decimal = if !self.admits(Construct::Decimal) {
                    Type::Double
                } else {
                    Type::Decimal { precision: 12, scale: 1 }
                };
                let ty = self.choices.one_of([Type::BIGINT, decimal, text]);
                Term::new(ExprKind::Cast(term.expr.into(), ty), ty)
            }
            (7, _) if self.sometimes(Construct::Divide, 40) => {
                let is_whole = domain.ty.is_integer() && self.profile.meaning.division_truncates;
                Term::new(term.expr.binary(BinaryOp::Divide, int(2)), if is_whole { domain } else { INEXACT })
            }
            (7, _) => Term::new(term.expr.binary(BinaryOp::Multiply, int(2)), domain),
            _ => Term::new(term.expr.binary(BinaryOp::Add, int(1)), domain),
        }
    }

    /// What reports do to a number or a time. The term stays as it is if the engine lacks the function.
    fn reporting_call(&mut self, term: Term) -> Term {
        let domain = term.domain;
        let ty = term.ty();
        let call = match self.choices.below(5) {
            _ if ty == Type::Instant && self.choices.percent(50) => self.in_time_zone(term.clone()),
            3 if ty.is_numeric() => {
                let function = self.choices.one_of([Function::Sign, Function::Floor, Function::Ceil]);
                if !self.has_function(function) {
                    return term;
                }
                // Engines differ in its type.
                term.clone().call(function, [], INEXACT)
            }
            0..=2 if ty.scale() > 0 => term.clone().call(Function::Round, [int(1)], domain),
            0 if ty.is_temporal() => {
                let interval = Interval { count: self.choices.one_of([-1, 1, 13]), unit: TimeUnit::Month };
                Term::new(ExprKind::AddInterval(term.expr.clone().into(), interval), Type::Timestamp)
            }
            1 if ty.is_temporal() => {
                let date = Expr::call(Function::Date, vec![term.expr.clone()]);
                Term::new(Expr::call(Function::DateDiff, vec![date, self.constant(Type::Date.into())]), Type::BIGINT)
            }
            _ => term.clone().call(
                self.choices.one_of([Function::Greatest, Function::Least]),
                [self.constant(domain)],
                domain,
            ),
        };
        let probe = Query::from(Select { items: vec![call.expr.clone().into()], ..Select::default() });
        if Construct::of_query(&probe).into_iter().all(|it| it == Construct::ComputedColumn || self.admits(it)) {
            call
        } else {
            term
        }
    }

    fn textual(&mut self, term: Term, computed: Domain) -> Term {
        match self.choices.below(9) {
            0 => term.call(Function::Concat, [Expr::literal("x")], computed),
            1 | 2 if self.admits(Construct::Collate) && self.uses(Construct::Collation) => self.collated(term),
            _ => self.any_call(term, computed),
        }
    }

    /// A call of any function whose signature takes the term. `alike` is the domain of a result of the term's own sort.
    fn any_call(&mut self, term: Term, alike: Domain) -> Term {
        let ty = term.ty();
        let takes_it = |signature: &Signature| match signature.takes {
            Sort::Text => ty.is_text(),
            Sort::Integer | Sort::DatePart => ty.is_integer(),
            Sort::Number => ty.is_numeric(),
            Sort::Date => ty == Type::Date,
            Sort::Timestamp => ty == Type::Timestamp,
            Sort::Moment => ty.is_temporal(),
        };
        let functions = Function::VARIANTS.iter().copied().filter(|function| self.has_function(*function));
        let fitting = Vec::from_iter(functions.filter_map(|it| Some((it, it.signature().filter(takes_it)?))));
        let Some((function, signature)) = self.choices.pick(fitting) else { return term };
        let domain = match signature.gives {
            sort if sort == signature.takes => alike,
            Sort::Text => Type::text(self.options.dialect.default_collation()).into(),
            Sort::Number | Sort::Moment => alike,
            Sort::Integer | Sort::DatePart => Type::BIGINT.into(),
            Sort::Date => Type::Date.into(),
            Sort::Timestamp => Type::Timestamp.into(),
        };
        let arguments = [term.expr].into_iter().chain(signature.then.iter().map(|it| Expr::from(*it)));
        Term::new(Expr::call(function, arguments.collect()), domain)
    }

    /// The text under the other of the two collations that pad.
    pub fn collated(&mut self, term: Term) -> Term {
        let is_insensitive = term.ty().collation() == Collation::CaseInsensitive;
        let other = if is_insensitive { Collation::PaddedBinary } else { Collation::CaseInsensitive };
        Term::new(ExprKind::Collate(term.expr.into(), other), Type::text(other))
    }

    fn in_time_zone(&mut self, instant: Term) -> Term {
        let zone = Expr::literal(self.choices.one_of(["America/New_York", "Asia/Kolkata"]));
        Term::new(Expr::call(Function::Timezone, vec![zone, instant.expr]), Type::Timestamp)
    }

    /// A time bucket, or a shifted time.
    pub fn bucket(&mut self, mut term: Term) -> Term {
        if term.ty() == Type::Instant && self.has_function(Function::Timezone) && self.choices.percent(50) {
            term = self.in_time_zone(term);
        }
        let width = Expr::literal(self.choices.one_of(["90 minutes", "1 day", "7 days"]));
        match self.choices.below(8) {
            0 | 7 => term.call(Function::Date, [], Type::Date),
            1 if term.ty() == Type::Timestamp && self.has_function(Function::TimeBucket) => {
                Term::new(Expr::call(Function::TimeBucket, vec![width, term.expr]), Type::Timestamp)
            }
            2 if term.ty() == Type::Timestamp && self.has_function(Function::DateBin) => {
                let origin = self.constant(Type::Timestamp.into());
                Term::new(Expr::call(Function::DateBin, vec![width, term.expr, origin]), Type::Timestamp)
            }
            4 | 5 if term.ty() == Type::Timestamp && self.has_function(Function::DateTrunc) => {
                let unit = Expr::literal(self.choices.one_of(["month", "week", "day", "hour"]));
                Term::new(Expr::call(Function::DateTrunc, vec![unit, term.expr]), Type::Timestamp)
            }
            6 if term.ty() != Type::Date || self.admits(Construct::HoursOnDate) => {
                let interval = Interval { count: self.choices.one_of([-1, 1, 8]), unit: TimeUnit::Hour };
                Term::new(ExprKind::AddInterval(term.expr.into(), interval), Type::Timestamp)
            }
            _ => {
                let domain = term.domain;
                self.any_call(term, domain)
            }
        }
    }

    /// Any aggregate that the scenario allows. `is_incremental` keeps to those that a log can maintain by addition.
    pub fn aggregate(&mut self, scope: &[Term], is_incremental: bool) -> Term {
        use AggregateFunction as A;
        if !is_incremental
            && self.sometimes(Construct::StringAgg, 40)
            && let Some(text) = self.term_where(scope, |it| it.ty().is_text())
        {
            let call = Aggregate::new(A::StringAgg, vec![text.expr.clone(), Expr::literal(",")]);
            let ordered = Aggregate { order_by: vec![text.expr.into()], ..call };
            return Term::new(ExprKind::Aggregate(ordered), Type::text(text.domain.ty.collation()));
        }
        // Sums are most likely to be wrong on boundary values.
        let wide = self.term_where(scope, |it| it.domain.is_full_range && it.ty().is_integer());
        let mut argument = wide.filter(|_| self.choices.percent(35)).unwrap_or_else(|| self.term(scope));
        let is_number = |term: &Term| term.ty().is_numeric() && term.ty() != Type::Boolean;
        // Some releases of an engine maintain these from a log, and the others refuse the view.
        let has_extremes =
            self.has_aggregate(A::Min) && self.sometimes(Construct::MinMax, if is_incremental { 15 } else { 100 });
        let extremes = 2 * usize::from(has_extremes);
        let weights = [
            (3, A::Count),
            (5, A::Sum),
            (3 * usize::from(self.uses(Construct::PlainAvg)), A::Avg),
            (extremes, A::Min),
            (extremes, A::Max),
            (2 * usize::from(self.uses(Construct::Variance) && self.has_aggregate(A::VarPop)), A::VarPop),
        ];
        let function = match self.choices.weighted(&weights).unwrap_or(A::Count) {
            A::VarPop => {
                let rarer = [A::StddevSamp, A::CovarPop, A::CovarSamp, A::RegrSxx, A::RegrSyy];
                let rarer = rarer.into_iter().filter(|it| !is_incremental && self.has_aggregate(*it));
                let functions = Vec::from_iter([A::VarPop, A::VarSamp, A::StddevPop].into_iter().chain(rarer));
                self.choices.pick(functions).unwrap_or(A::VarPop)
            }
            A::Min | A::Max if !is_ordered(argument.ty()) => A::Count,
            function => function,
        };
        let is_time = |term: &Term| term.ty().is_temporal() || term.ty() == Type::Exotic(Exotic::Time);
        let sums_times = self.profile.meaning.times_are_numbers && !self.uses(Construct::Fraction);
        let takes = |term: &Term| match function {
            A::Count | A::Min | A::Max => true,
            A::Sum if sums_times && is_time(term) => term.expr.as_column().is_some(),
            A::Sum | A::Avg => is_number(term),
            _ => term.is_small_number() && term.ty().is_exact(),
        };
        if !takes(&argument) {
            let Some(number) = self.term_where(scope, takes) else {
                return Term::new(Expr::count_rows(), Type::BIGINT);
            };
            argument = number;
        }
        let domain = match function {
            A::Count => Type::BIGINT.into(),
            A::Min | A::Max => argument.domain,
            A::Sum if is_time(&argument) => INEXACT,
            A::Sum if argument.ty().is_unsigned() && !argument.domain.is_full_range => argument.domain,
            A::Sum if argument.ty().is_integer() => Domain { ty: Type::BIGINT, ..argument.domain },
            A::Sum => argument.domain,
            _ => INEXACT,
        };
        let distinct = matches!(function, A::Count | A::Sum | A::Avg)
            && !is_incremental
            && self.sometimes(Construct::Distinct, 25);
        let filter =
            (!is_incremental && self.sometimes(Construct::AggregateFilter, 50)).then(|| self.predicate(scope).into());
        let second = self.term_where(scope, takes).filter(|_| function.arity().0 == 2);
        let arguments = [argument].into_iter().chain(second).map(|it| it.expr).collect();
        Term::new(ExprKind::Aggregate(Aggregate { distinct, filter, ..Aggregate::new(function, arguments) }), domain)
    }

    /// `identity` orders the rows totally, for the functions that need that.
    pub fn window(&mut self, scope: &[Term], identity: &[Term]) -> Term {
        use WindowFunction as W;
        // The model does not know an enum's order.
        let scope =
            &Vec::from_iter(scope.iter().filter(|it| !matches!(it.ty(), Type::Exotic(Exotic::Enum(_)))).cloned());
        let value = self.term(scope);
        let number = self.term_where(scope, Term::is_small_number);
        let (function, arguments, domain) = match (self.choices.below(6), number) {
            (0, _) => (self.choices.one_of([W::Rank, W::DenseRank, W::RowNumber]), vec![], Type::BIGINT.into()),
            (1, _) => (self.choices.one_of([W::PercentRank, W::CumeDist]), vec![], INEXACT),
            (2 | 3, Some(number)) => (
                W::Aggregate(AggregateFunction::Sum),
                vec![number.expr],
                Domain { is_full_range: true, ..number.domain },
            ),
            _ => (self.choices.one_of([W::Lead, W::Lag, W::FirstValue, W::LastValue]), vec![value.expr], value.domain),
        };
        let partition_by = self.term_where(scope, |_| true).filter(|_| self.choices.percent(60)).map(|term| term.expr);
        let mut order_by: Vec<SortKey> =
            self.term_where(scope, |_| true).map(|term| term.expr.into()).into_iter().collect();
        let takes_frame = matches!(function, W::Aggregate(_) | W::FirstValue | W::LastValue) && !identity.is_empty();
        let frame = (takes_frame && self.sometimes(Construct::WindowFrame, 70)).then(|| Frame {
            start: self.choices.one_of([None, Some(-2), Some(-1), Some(0)]),
            end: self.choices.one_of([None, Some(0), Some(0), Some(1)]),
        });
        if frame.is_some()
            || !matches!(function, W::Rank | W::DenseRank | W::PercentRank | W::CumeDist | W::Aggregate(_))
        {
            order_by.extend(identity.iter().map(|term| term.expr.clone().into()));
        }
        Term::new(
            ExprKind::Window(Window {
                function,
                arguments,
                partition_by: partition_by.into_iter().collect(),
                order_by,
                frame,
            }),
            domain,
        )
    }

    /// A value for a column.
    pub fn column_value(&mut self, domain: Domain, may_be_null: bool) -> Expr {
        if may_be_null && self.sometimes(Construct::Null, 20) {
            Expr::literal(Value::Null)
        } else if domain.ty == Type::Double && self.sometimes(Construct::NonFiniteFloat, 20) {
            Expr::literal(self.choices.one_of(["NaN", "Infinity", "-Infinity"])).cast(Type::Double)
        } else {
            self.constant(domain)
        }
    }
}
