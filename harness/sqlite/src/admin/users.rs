//! Users, and the privileges that each statement needs. A grant is on a name, not on an object.

use std::collections::{BTreeMap, BTreeSet};

use mvcheck_sql::ast::{Access, Expr, Grant, Privilege, Query, Statement, TableRef};
use mvcheck_sql::{ErrorKind, Name, SqlError, system};

use crate::Result;
use crate::catalog::StoredCatalog;
use crate::error::{no_such_table, refused};

/// A privilege on an object, or with `None` on all of them.
type Right = (Privilege, Option<Name>);

#[derive(Default)]
pub struct Accounts {
    rights: BTreeMap<Name, BTreeSet<Right>>,
    /// Those who hold OPERATE.
    operators: BTreeSet<Name>,
}

fn no_such_user(user: &Name) -> SqlError {
    SqlError::new(ErrorKind::NoSuchObject, format!("user {user} does not exist")).with_code(1396)
}

impl Accounts {
    pub fn exists(&self, user: &Name) -> bool {
        user.is(system::ROOT) || self.rights.contains_key(user)
    }

    pub fn create(&mut self, user: &Name) -> Result<()> {
        if self.exists(user) {
            return Err(SqlError::new(ErrorKind::AlreadyExists, format!("user {user} already exists")).with_code(1396));
        }
        self.rights.insert(user.clone(), BTreeSet::new());
        Ok(())
    }

    pub fn remove(&mut self, user: &Name) -> Result<()> {
        self.operators.remove(user);
        self.rights.remove(user).map(drop).ok_or_else(|| no_such_user(user))
    }

    pub fn grant(&mut self, grant: &Grant, catalog: &StoredCatalog) -> Result<()> {
        let held = self.rights.get_mut(&grant.user).ok_or_else(|| no_such_user(&grant.user))?;
        let only_select = grant.privileges.iter().all(|privilege| *privilege == Privilege::Select);
        match &grant.object {
            Some(name) if !catalog.has(name) => return Err(no_such_table(name)),
            Some(name) if catalog.log_named(name).is_some() && !only_select => {
                return refused("only SELECT can be granted on a log");
            }
            _ => held.extend(grant.privileges.iter().map(|privilege| (*privilege, grant.object.clone()))),
        }
        Ok(())
    }

    pub fn revoke(&mut self, grant: &Grant) -> Result<()> {
        let held = self.rights.get_mut(&grant.user).ok_or_else(|| no_such_user(&grant.user))?;
        held.retain(|(privilege, object)| *object != grant.object || !grant.privileges.contains(privilege));
        Ok(())
    }

    pub fn set_operator(&mut self, user: &Name, granted: bool) -> Result<()> {
        match granted {
            _ if !self.rights.contains_key(user) => return Err(no_such_user(user)),
            true => self.operators.insert(user.clone()),
            false => self.operators.remove(user),
        };
        Ok(())
    }

    pub fn authorize(&self, user: &Name, statement: &Statement, catalog: &StoredCatalog) -> Result<()> {
        let denied = |message: String| Err(SqlError::new(ErrorKind::Denied, message).with_code(1142));
        if user.is(system::ROOT) {
            return Ok(());
        }
        if statement.is_administrative() && statement.subject().is_none() {
            return denied(format!("{user} may not manage users"));
        }
        let holds = |right: Right| self.rights.get(user).is_some_and(|held| held.contains(&right));
        let reads = reads(statement);
        for access in reads.iter().filter_map(|table| table.access.as_ref()) {
            match access {
                Access::Inspect(call) if !self.operators.contains(user) => {
                    let message = format!("{user} needs OPERATE to call {}", call.function());
                    return Err(SqlError::new(ErrorKind::Denied, message).with_code(5203));
                }
                Access::External(name) if !holds((Privilege::Select, None)) => {
                    return denied(format!("SELECT on {name} is denied to {user}"));
                }
                _ => {}
            }
        }
        // A name that is not in the catalog is a CTE, or an error that resolution will report.
        let reads = reads
            .into_iter()
            .filter(TableRef::is_local)
            .map(|table| table.name)
            .filter(|name| catalog.has(name))
            .map(|name| (Privilege::Select, name));
        for (privilege, name) in needed(statement).zip(statement.subject().cloned()).into_iter().chain(reads) {
            if !holds((privilege, None)) && !holds((privilege, Some(name.clone()))) {
                return denied(format!("{privilege} on {name} is denied to {user}"));
            }
        }
        Ok(())
    }
}

/// The privilege that a statement needs on its subject.
fn needed(statement: &Statement) -> Option<Privilege> {
    use Statement as S;
    Some(match statement {
        S::Insert(_) => Privilege::Insert,
        S::Update(_) => Privilege::Update,
        S::Delete(_) => Privilege::Delete,
        S::CreateTable(_) | S::Flashback(_) | S::CreatePlainView { .. } | S::CreateLog(_) | S::CreateView(_) => {
            Privilege::Create
        }
        S::AlterTable { .. } | S::CreateIndex { .. } | S::AlterLog { .. } | S::PurgeLog(_) | S::Refresh(_) => {
            Privilege::Alter
        }
        S::DropTable(_) | S::DropPlainView(_) | S::DropLog(_) | S::DropView(_) => Privilege::Drop,
        _ => return None,
    })
}

/// What a statement reads.
fn reads(statement: &Statement) -> Vec<TableRef> {
    match statement {
        Statement::Describe(name) => return vec![TableRef::new(name.clone())],
        Statement::CreateLog(def) => return vec![TableRef::new(def.table.clone())],
        _ => {}
    }
    let queries = statement.write_exprs().into_iter().filter_map(Expr::subquery).chain(statement.query());
    queries.flat_map(Query::table_refs).cloned().collect()
}
