//! The model computes in UTC. For a session in another time zone, it follows only what cannot depend on the zone.

use mvcheck_sql::ast::{Expr, ExprKind, Function, Statement};
use mvcheck_sql::{Connection, Type, Value};

use crate::halt::{Modelled, unmodelled};
use crate::model::Model;

impl Model {
    pub(crate) fn check_time_zone(&self, connection: Connection, statement: &Statement) -> Modelled<()> {
        let touches_rows = statement.query().is_some() || statement.subject().is_some();
        if !touches_rows || !self.sessions.get(&connection).is_some_and(|session| session.has_time_zone) {
            return Ok(());
        }
        let columns = || self.tables.values().flat_map(|table| &table.def.columns);
        let views = self.views.values().map(|view| &view.def.query).chain(self.plain_views.values().map(|it| &**it));
        let mut exprs = statement.all_exprs();
        exprs.extend(views.flat_map(|query| query.all_exprs()));
        columns()
            .flat_map(|it| it.default.iter().chain(&it.generated))
            .for_each(|it| it.walk(&mut |it| exprs.push(it)));

        let has_instants =
            columns().any(|column| column.ty == Type::Instant) || exprs.iter().any(|it| makes_instant(it));
        let has_local_times = columns().any(|column| matches!(column.ty, Type::Date | Type::Timestamp))
            || exprs.iter().any(|expr| may_be_local(expr))
            || matches!(statement, Statement::Refresh(refresh) if !refresh.window.is_whole());
        if has_instants && has_local_times { unmodelled("it may depend on the session's time zone") } else { Ok(()) }
    }
}

fn makes_instant(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Cast(_, Type::Instant) | ExprKind::Call(Function::Timezone | Function::DateTrunc, _))
}

/// Whether it is a time without an offset, or may take an instant as the session's clocks show it.
fn may_be_local(expr: &Expr) -> bool {
    use Function as F;
    match (&expr.kind, expr.as_literal()) {
        (_, Some(Value::Text(text))) => Value::parse_temporal(text).is_some(),
        (_, Some(value)) => matches!(value, Value::Date(_) | Value::Timestamp(_)),
        (ExprKind::Call(function, _), _) => (F::Date..=F::Timezone).contains(function),
        (kind, _) => matches!(kind, ExprKind::AddInterval(..) | ExprKind::Cast(_, Type::Date | Type::Timestamp)),
    }
}
