//! Users and privileges.

use imbl::{OrdMap, OrdSet};
use mvcheck_sql::ast::{Access, Grant, Privilege, Statement};
use mvcheck_sql::oceanbase::{log_name, logged_table};
use mvcheck_sql::system::ROOT;
use mvcheck_sql::{Connection, ErrorKind, Name, SqlError};

use crate::halt::{Halt, Modelled, must_fail, unmodelled};
use crate::model::{Model, Success};
use crate::rule::Rule;

const OPERATE_DENIED_CODE: u16 = 5203;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Users {
    /// Each user's privileges, on an object or on all of them.
    grants: OrdMap<Name, OrdSet<(Privilege, Option<Name>)>>,
    /// Those who have the system privilege OPERATE.
    operators: OrdSet<Name>,
}

impl Users {
    /// `None` for root.
    pub fn login(&self, user: &Name) -> Modelled<Option<Name>> {
        if !user.is(ROOT) && !self.grants.contains_key(user) {
            return unmodelled(format!("there is no user {user}"));
        }
        Ok((!user.is(ROOT)).then(|| user.clone()))
    }

    fn may(&self, user: &Name, privilege: Privilege, object: &Name) -> bool {
        let held = |object| self.grants.get(user).is_some_and(|grants| grants.contains(&(privilege, object)));
        held(None) || held(Some(object.clone()))
    }

    /// `deps.privilege`, and what it takes to read an external table.
    fn check_access(&self, user: &Name, access: &Access) -> Modelled<()> {
        let reads_all = |grants: &OrdSet<_>| grants.contains(&(Privilege::Select, None));
        match access {
            Access::Inspect(inspection) if !self.operators.contains(user) => {
                let why = format!("OPERATE is needed for {}", inspection.function());
                let error = SqlError::new(ErrorKind::Denied, why).with_code(OPERATE_DENIED_CODE);
                Err(Halt::MustFail(Rule::DepsPrivilege, error))
            }
            Access::External(table) if !self.grants.get(user).is_some_and(reads_all) => {
                Rule::DepsPrivilege.forbids(ErrorKind::Denied, format!("{user} may not read {table}"))
            }
            _ => Ok(()),
        }
    }
}

impl Model {
    /// `mlog.privileges`. What other statements need beyond the obvious differs by engine, and is left open.
    pub(crate) fn check_privileges(&self, connection: Connection, statement: &Statement) -> Modelled<()> {
        let Some(user) = self.sessions.get(&connection).and_then(|session| session.user.as_ref()) else {
            return Ok(());
        };
        let named = statement.query().into_iter().flat_map(|query| query.table_refs());
        for access in named.flat_map(|it| &it.access) {
            self.users.check_access(user, access)?;
        }
        let may = |privilege, object: &Name| self.users.may(user, privilege, object);
        let on_log = |privilege, table: &Name| may(privilege, table) || may(privilege, &log_name(table));
        let is_allowed = match statement {
            Statement::CreateLog(log) => may(Privilege::Select, &log.table) && on_log(Privilege::Create, &log.table),
            Statement::AlterLog { table, .. } => may(Privilege::Alter, table),
            Statement::DropLog(table) => on_log(Privilege::Drop, table),
            Statement::Select(query) => query.tables().iter().all(|table| may(Privilege::Select, table)),
            Statement::Insert(insert) => may(Privilege::Insert, &insert.table),
            Statement::Update(update) => may(Privilege::Update, &update.table),
            Statement::Delete(delete) => may(Privilege::Delete, &delete.table),
            other if other.is_administrative() => {
                return unmodelled("a user other than root changes the schema");
            }
            _ => true,
        };
        if is_allowed {
            Ok(())
        } else {
            Rule::MlogPrivileges.forbids(ErrorKind::Denied, format!("{user} lacks a privilege"))
        }
    }

    pub fn is_root(&self, connection: Connection) -> bool {
        self.sessions.get(&connection).is_none_or(|session| session.user.is_none())
    }

    pub(crate) fn manage_users(&mut self, statement: &Statement) -> Modelled<Success> {
        let Users { grants: users, operators } = &mut self.users;
        match statement {
            Statement::Operate { user, granted } => {
                match granted {
                    _ if !users.contains_key(user) => {
                        return must_fail(ErrorKind::NoSuchObject, format!("no user {user}"));
                    }
                    true => operators.insert(user.clone()),
                    false => operators.remove(user),
                };
                return Ok(Success::required_by(Rule::DepsPrivilege));
            }
            Statement::CreateUser(user) if users.insert(user.clone(), OrdSet::new()).is_some() => {
                return must_fail(ErrorKind::AlreadyExists, format!("the user {user} already exists"));
            }
            Statement::DropUser(user) if users.remove(user).is_none() => {
                return must_fail(ErrorKind::NoSuchObject, format!("no user {user}"));
            }
            Statement::DropUser(user) => _ = operators.remove(user),
            Statement::Grant(Grant { privileges, object, user })
            | Statement::Revoke(Grant { privileges, object, user }) => {
                let Some(grants) = users.get_mut(user) else {
                    return unmodelled(format!("there is no user {user}"));
                };
                let is_grant = matches!(statement, Statement::Grant(_));
                let is_log = object.as_ref().and_then(logged_table).is_some();
                for privilege in privileges {
                    if is_grant && is_log && *privilege != Privilege::Select {
                        return Rule::MlogPrivileges.forbids(ErrorKind::Refused, "only SELECT can be granted on a log");
                    } else if is_grant {
                        grants.insert((*privilege, object.clone()));
                    } else if grants.remove(&(*privilege, object.clone())).is_none() {
                        return unmodelled("a privilege that was never granted is revoked");
                    }
                }
            }
            _ => {}
        }
        Ok(Success::required_by(Rule::MlogPrivileges))
    }
}
