//! Subqueries, which are asked once for each outer row. What does not depend on that row is worked out once.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use mvcheck_sql::ast::{Expr, Query, TableRef};
use mvcheck_sql::resolve::{common_type, comparison_collation};
use mvcheck_sql::{Type, Value};
use smallvec::smallvec;

use super::expr::{Env, Tuple};
use super::join::{Equality, SEARCH_BY_SCAN_MAX, reads_only};
use super::{Answer, Cell, CellRow, Evaluator, Key, KeyList};
use crate::halt::{Modelled, raises};

/// Its keys are addresses within the query that is being evaluated.
#[derive(Default)]
pub(super) struct Memory {
    /// `None` for a subquery that reads the outer row.
    answers: RefCell<HashMap<*const Query, Option<Rc<SubqueryAnswer>>>>,
    indexes: RefCell<HashMap<*const TableRef, Rc<Index>>>,
}

type Index = HashMap<KeyList, Vec<CellRow>>;

struct SubqueryAnswer {
    answer: Answer,
    /// Of the first column, for IN.
    keys: OnceCell<HashSet<Key>>,
}

impl Evaluator<'_> {
    fn ask(&self, query: &Query, env: &Env) -> Modelled<Rc<SubqueryAnswer>> {
        let reply =
            |outer| self.query(query, outer).map(|answer| Rc::new(SubqueryAnswer { answer, keys: OnceCell::new() }));
        if !self.memory.answers.borrow().contains_key(&(query as *const _)) {
            // If it can be answered with no outer row at all, then no outer row can change the answer.
            let alone = reply(None).ok();
            self.memory.answers.borrow_mut().insert(query, alone);
        }
        let remembered = self.memory.answers.borrow()[&(query as *const _)].clone();
        remembered.map_or_else(|| reply(Some(env)), Ok)
    }

    pub(super) fn exists(&self, query: &Query, env: &Env) -> Modelled<bool> {
        Ok(!self.ask(query, env)?.answer.is_empty())
    }

    pub(super) fn only_value(&self, query: &Query, env: &Env) -> Modelled<Cell> {
        match self.rows(&self.ask(query, env)?.answer) {
            [] => Ok(Cell::NULL),
            [only] => Ok(only[0].clone()),
            _ => raises("a scalar subquery gives more than one row"),
        }
    }

    pub(super) fn is_in(&self, value: &Expr, query: &Query, env: &Env) -> Modelled<Option<bool>> {
        let ty = query.fields().first().map_or(Type::Unknown, |field| field.ty);
        let collation = comparison_collation([value, &Expr { ty, ..Expr::literal(Value::Null) }]);
        let cell = self.expr(value, env)?;
        let reply = self.ask(query, env)?;
        let Some(ty) = common_type(value.ty, ty).ok().filter(|_| reply.answer.rows().len() > SEARCH_BY_SCAN_MAX) else {
            return Ok(self.is_among(&cell, self.rows(&reply.answer).iter().map(|row| &row[0]), collation));
        };
        let ty = if ty.is_text() { Type::text(collation) } else { ty };
        let keys = reply.keys.get_or_init(|| self.rows(&reply.answer).iter().map(|it| self.key(&it[0], ty)).collect());
        let is_found = !cell.is_null() && keys.contains(&self.key(&cell, ty));
        let has_null = keys.contains(&Key::Null) && !self.ignores_listed_nulls();
        Ok((is_found || !(cell.is_null() || has_null)).then_some(is_found))
    }

    /// The rows of a subquery's table that its WHERE equates with the outer row. `None` if it equates nothing.
    pub(super) fn looked_up(
        &self,
        (table, source): (&TableRef, usize),
        rows: &[CellRow],
        filter: &Expr,
        outer: &Env,
    ) -> Modelled<Option<Vec<Tuple>>> {
        let ties_to_outer = |condition| {
            let own = |expr: &Expr| reads_only(expr, |depth, other| depth == 0 && other == source);
            Equality::of(condition, own, |expr| reads_only(expr, |depth, _| depth > 0))
        };
        let equalities: Vec<Equality> = filter.conjuncts().into_iter().filter_map(ties_to_outer).collect();
        if equalities.is_empty() {
            return Ok(None);
        }
        if !self.memory.indexes.borrow().contains_key(&(table as *const _)) {
            let mut index = Index::default();
            for row in rows {
                let tuple = [Some(row.clone())];
                let env = Env { first_source: source, ..Env::new(&tuple, None) };
                index.entry(self.sides(&equalities, |it| it.left, &env)?).or_default().push(row.clone());
            }
            self.memory.indexes.borrow_mut().insert(table, index.into());
        }
        let key = self.sides(&equalities, |it| it.right, &Env::new(&[], Some(outer)))?;
        let index = self.memory.indexes.borrow()[&(table as *const _)].clone();
        let found = index.get(&key).filter(|_| !key.contains(&Key::Null)).into_iter().flatten();
        Ok(Some(found.map(|row| smallvec![Some(row.clone())]).collect()))
    }
}
