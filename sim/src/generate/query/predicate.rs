//! Conditions, loose enough that most let some rows through.

use mvcheck_sql::ast::{AggregateFunction, BinaryOp, Expr, ExprKind, From, Query, Select};
use mvcheck_sql::profile::Construct;
use mvcheck_sql::{Exotic, Type};

use super::spec::columns_of;
use super::term::Term;
use crate::generate::Generator;

impl Generator<'_> {
    pub fn comparison(&mut self) -> BinaryOp {
        use BinaryOp as B;
        self.choices.one_of([
            B::Equal,
            B::NotEqual,
            B::Less,
            B::LessOrEqual,
            B::Greater,
            B::GreaterOrEqual,
            B::GreaterOrEqual,
        ])
    }

    pub fn predicate(&mut self, scope: &[Term]) -> Expr {
        match self.choices.below(14) {
            0 => self.simple_predicate(scope).binary(BinaryOp::Or, self.simple_predicate(scope)),
            1 if self.uses(Construct::Expression) => !self.simple_predicate(scope),
            _ => self.simple_predicate(scope),
        }
    }

    fn simple_predicate(&mut self, scope: &[Term]) -> Expr {
        let mut term = self.term_where(scope, |_| true).unwrap_or_else(|| Term::new(Expr::literal(1), Type::INT));
        if self.sometimes(Construct::Expression, 15) {
            term = self.wrapped(term.clone(), &[term]);
        }
        if term.ty().is_integer() && self.sometimes(Construct::NumberAsCondition, 10) {
            return term.expr;
        }
        self.test_of(term, scope)
    }

    /// A condition on the term. Its other operand may come from the scope.
    pub fn test_of(&mut self, term: Term, scope: &[Term]) -> Expr {
        let meaning = self.profile.meaning;
        let domain = term.domain;
        let other = self.term_where(scope, |other| other.expr != term.expr && other.is_comparable_with(&term, meaning));
        let value = Box::new(term.expr);
        match (self.choices.below(14), other) {
            _ if domain.ty == Type::Boolean => *value,
            (0, _) => value.is_null(),
            (1 | 2, _) => !value.is_null(),
            (3, _) => ExprKind::InList(
                value,
                (0..self.choices.between(2, 3)).map(|_| self.column_value(domain, true)).collect(),
            )
            .into(),
            // An enum's labels have an order of their own, which the model does not know.
            _ if matches!(domain.ty, Type::Exotic(Exotic::Enum(_))) => {
                value.binary(self.choices.one_of([BinaryOp::Equal, BinaryOp::NotEqual]), self.constant(domain))
            }
            (4, _) => {
                let mut bounds = [self.bound(domain), self.bound(domain)];
                bounds.sort_by_key(|bound| bound.as_literal().map(ToString::to_string));
                let [low, high] = bounds.map(Box::new);
                ExprKind::Between { value, low, high }.into()
            }
            (5 | 6, _) if domain.ty.is_text() => {
                ExprKind::Like(value, Expr::literal(self.choices.one_of(["a%", "a", "_", "%b", "A%"])).into()).into()
            }
            // It is not true of NULL, so no engine may drop it.
            (10, _) if self.sometimes(Construct::Expression, 40) => value.clone().binary(BinaryOp::Equal, *value),
            (7 | 8, Some(other)) => value.binary(self.comparison(), other.expr),
            (9, Some(other)) if self.uses(Construct::Expression) => value.binary(BinaryOp::NotDistinct, other.expr),
            _ => value.binary(self.comparison(), self.bound(domain)),
        }
    }

    /// The ON condition for joining one more source.
    pub fn join_condition(&mut self, left: &[Term], right: &[Term]) -> Expr {
        let meaning = self.profile.meaning;
        let name = |term: &Term| term.expr.as_column().map(|column| column.name.clone());
        let pairs = left
            .iter()
            .flat_map(|a| right.iter().filter(move |b| a.is_comparable_with(b, meaning)).map(move |b| (a, b)));
        let prefers_same_name = self.choices.percent(65);
        let pair = self
            .choices
            .pick(pairs.clone().filter(|(a, b)| prefers_same_name && name(a) == name(b)))
            .or_else(|| self.choices.pick(pairs));
        let Some((a, b)) = pair.filter(|_| !self.sometimes(Construct::NonEquiJoin, 4)) else {
            let side = self.choices.one_of([left, right]);
            return self.predicate(side);
        };
        let op = match self.choices.below(10) {
            0 => self.comparison(),
            1 if self.uses(Construct::Expression) => BinaryOp::NotDistinct,
            _ => BinaryOp::Equal,
        };
        let condition = a.expr.clone().binary(op, b.expr.clone());
        if !self.sometimes(Construct::Filter, 20) {
            return condition;
        }
        let side = self.choices.one_of([left, right]);
        condition.binary(BinaryOp::And, self.predicate(side))
    }

    /// EXISTS, IN or a comparison with an aggregate, over any table.
    pub fn subquery_predicate(&mut self, scope: &[Term]) -> Expr {
        let table = self.tables[self.choices.below(self.tables.len())].clone();
        let inner = columns_of(&table, Some("q".into()));
        let meaning = self.profile.meaning;
        let from = Some(From::table(table.name, Some("q".into())));
        let pair = self.term_where(&inner, |term| scope.iter().any(|outer| outer.is_comparable_with(term, meaning)));
        let pair = pair
            .and_then(|term| Some((self.term_where(scope, |outer| outer.is_comparable_with(&term, meaning))?, term)));
        let Some((outer, term)) = pair else { return self.predicate(scope) };
        let select = |item: Expr, filter| {
            Box::new(Query::from(Select { items: vec![item.into()], from, filter, ..Select::default() }))
        };
        let is_qualified = outer.expr.as_column().is_some_and(|column| column.table.is_some());
        let form = if self.admits(Construct::InSubquery) { self.choices.below(3) } else { self.choices.below(2) };
        let condition: Expr = match form {
            0 if is_qualified => {
                ExprKind::Exists(select(Expr::literal(1), Some(term.expr.binary(self.comparison(), outer.expr)))).into()
            }
            1 if !matches!(term.ty(), Type::Binary { .. } | Type::Exotic(_)) => {
                let extreme = Expr::aggregate(
                    self.choices.one_of([AggregateFunction::Min, AggregateFunction::Max]),
                    vec![term.expr],
                );
                return outer.expr.binary(self.comparison(), ExprKind::Subquery(select(extreme, None)).into());
            }
            _ => ExprKind::InSubquery(outer.expr.into(), select(term.expr, Some(self.predicate(&inner)))).into(),
        };
        if self.choices.percent(30) { !condition } else { condition }
    }
}
