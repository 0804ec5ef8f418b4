//! Users and privileges.

use imbl::{OrdMap, OrdSet};
use mvcheck_sql::ast::{Grant, Privilege, Statement};
use mvcheck_sql::system::{ROOT, log_name, logged_table};
use mvcheck_sql::{Connection, ErrorKind, Name};

use super::{Done, Model};
use crate::halt::{Modelled, beyond, fails};
use crate::rule::Rule;

/// Each user's privileges, on an object or on all of them.
#[derive(Clone, Default)]
pub(super) struct Users(OrdMap<Name, OrdSet<(Privilege, Option<Name>)>>);

impl Users {
    /// `None` for root.
    pub fn login(&self, user: &Name) -> Modelled<Option<Name>> {
        if !user.is(ROOT) && !self.0.contains_key(user) {
            return beyond(format!("there is no user {user}"));
        }
        Ok((!user.is(ROOT)).then(|| user.clone()))
    }

    fn may(&self, user: &Name, privilege: Privilege, object: &Name) -> bool {
        let held =
            |object| self.0.get(user).is_some_and(|grants| grants.contains(&(privilege, object)));
        held(None) || held(Some(object.clone()))
    }
}

impl Model {
    /// `mlog.privileges`. What other statements need beyond the obvious differs by engine, and is left open.
    pub(super) fn check_privileges(
        &self,
        connection: Connection,
        statement: &Statement,
    ) -> Modelled<()> {
        let Some(user) = self.sessions.get(&connection).and_then(|session| session.user.as_ref())
        else {
            return Ok(());
        };
        let may = |privilege, object: &Name| self.users.may(user, privilege, object);
        let on_log =
            |privilege, table: &Name| may(privilege, table) || may(privilege, &log_name(table));
        let is_allowed = match statement {
            Statement::CreateLog(log) => {
                may(Privilege::Select, &log.table) && on_log(Privilege::Create, &log.table)
            }
            Statement::AlterLog { table, .. } => may(Privilege::Alter, table),
            Statement::DropLog(table) => on_log(Privilege::Drop, table),
            Statement::Select(query) => {
                query.tables().iter().all(|table| may(Privilege::Select, table))
            }
            Statement::Insert(insert) => may(Privilege::Insert, &insert.table),
            Statement::Update(update) => may(Privilege::Update, &update.table),
            Statement::Delete(delete) => may(Privilege::Delete, &delete.table),
            other if other.is_administrative() => {
                return beyond("a user other than root changes the schema");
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

    pub(super) fn manage_users(&mut self, statement: &Statement) -> Modelled<Done> {
        let users = &mut self.users.0;
        match statement {
            Statement::CreateUser(user) if users.insert(user.clone(), OrdSet::new()).is_some() => {
                return fails(ErrorKind::AlreadyExists, format!("the user {user} already exists"));
            }
            Statement::DropUser(user) if users.remove(user).is_none() => {
                return fails(ErrorKind::NoSuchObject, format!("no user {user}"));
            }
            Statement::Grant(Grant { privileges, object, user })
            | Statement::Revoke(Grant { privileges, object, user }) => {
                let Some(grants) = users.get_mut(user) else {
                    return beyond(format!("there is no user {user}"));
                };
                let is_grant = matches!(statement, Statement::Grant(_));
                let is_log = object.as_ref().and_then(logged_table).is_some();
                for privilege in privileges {
                    if is_grant && is_log && *privilege != Privilege::Select {
                        return Rule::MlogPrivileges
                            .forbids(ErrorKind::Refused, "only SELECT can be granted on a log");
                    } else if is_grant {
                        grants.insert((*privilege, object.clone()));
                    } else if grants.remove(&(*privilege, object.clone())).is_none() {
                        return beyond("a privilege that was never granted is revoked");
                    }
                }
            }
            _ => {}
        }
        Ok(Done::under(Rule::MlogPrivileges))
    }
}
