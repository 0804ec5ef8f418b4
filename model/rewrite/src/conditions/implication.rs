//! What is known of the rows that pass a filter, and so which other filters they pass.

use mvcheck_sql::ast::{BinaryOp, Expr, ExprKind};

use super::canonical::{EquivalenceClasses, terms};
use super::ranges::{Sample, evaluate, samples};

pub struct Premises<'a> {
    classes: &'a EquivalenceClasses,
    conditions: Vec<Expr>,
}

impl<'a> Premises<'a> {
    /// The classes must hold wherever the conjuncts do.
    pub fn new(conjuncts: &[Expr], classes: &'a EquivalenceClasses) -> Self {
        Self { classes, conditions: conjuncts.iter().map(|conjunct| classes.canonical(conjunct)).collect() }
    }

    /// Whether every row that passes these conjuncts passes the goal. `false` may only mean that it was not proved.
    pub fn imply(&self, goal: &Expr) -> bool {
        let premises: Vec<&Expr> = self.conditions.iter().flat_map(Expr::conjuncts).collect();
        proves(&premises, &self.classes.canonical(goal))
    }
}

fn proves(premises: &[&Expr], goal: &Expr) -> bool {
    if let ExprKind::Binary(left, BinaryOp::And, right) = &goal.kind {
        return proves(premises, left) && proves(premises, right);
    }
    premises.contains(&goal)
        || subjects(goal).into_iter().any(|subject| by_values(premises, goal, subject))
        || alternatives(goal).is_some_and(|goals| goals.into_iter().any(|goal| proves(premises, goal)))
        || (premises.iter().filter_map(|premise| alternatives(premise)))
            .any(|cases| cases.into_iter().all(|case| proves(&case.conjuncts(), goal)))
}

fn alternatives(expr: &Expr) -> Option<Vec<&Expr>> {
    Some(terms(expr, BinaryOp::Or)).filter(|terms| terms.len() > 1)
}

/// Range containment: the goal holds for every value of the subject that the premises let through.
fn by_values(premises: &[&Expr], goal: &Expr, subject: &Expr) -> bool {
    let possible = |sample: &&Sample| premises.iter().all(|premise| evaluate(premise, subject, sample).may_hold());
    let samples = samples(subject, premises.iter().copied().chain([goal]));
    samples.iter().filter(possible).all(|sample| evaluate(goal, subject, sample).must_hold())
}

/// The expressions that the goal compares with a literal or tests for NULL.
fn subjects(goal: &Expr) -> Vec<&Expr> {
    let mut subjects = Vec::new();
    goal.walk(&mut |expr| {
        let subject = match &expr.kind {
            ExprKind::Binary(left, op, right) if op.is_comparison() && right.as_literal().is_some() => &**left,
            ExprKind::IsNull(operand) => operand,
            _ => return,
        };
        if !subjects.contains(&subject) {
            subjects.push(subject);
        }
    });
    subjects
}
