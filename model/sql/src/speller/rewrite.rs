//! Switches rewrite, and reads plans, in the way that the profile says.
//!
//! mvcheck's own SQL has OceanBase's hints and settings. No other engine is sent them.

use super::Speller;
use crate::ast::{Hint, Query, SessionSetting, Statement};
use crate::engine::{Connection, Sql};
use crate::name::Name;
use crate::profile::StaleWhen;
use crate::template::Filling;
use crate::tokens::{Cursor, Token, after, objects, starts_with_any, tokenize};

/// As it stands after a SELECT.
const NO_REWRITE: &str = " /*+ no_mv_rewrite */";

impl Sql {
    /// The same query in the same words, with the hint that forbids rewrite. It comes first, and so outranks any other.
    #[doc(hidden)]
    pub fn without_rewrite(&self, dialect: crate::Dialect) -> Self {
        let text = self.text(dialect);
        let mut cursor = Cursor::new(&text);
        let mut hinted = String::new();
        let mut copied = 0;
        for token in tokenize(&text, dialect).0 {
            if after(std::slice::from_ref(&token), "select").is_some() {
                let end = cursor.seek(token.span.end);
                hinted += &text[copied..end];
                hinted += NO_REWRITE;
                copied = end;
            }
        }
        hinted += &text[copied..];
        let hinted =
            if self.statement == Statement::Opaque { Self::opaque(hinted) } else { Self::from_text(&hinted, dialect) };
        Self { is_portable: self.verbatim().is_none(), ..hinted }
    }
}

impl Speller {
    /// The statements that switch rewrite before a hinted query and back after it, if the engine has no other way.
    pub fn switches_around(&self, connection: Connection, sql: &Sql) -> Option<[Sql; 2]> {
        let rewrite = &self.profile.rewrite;
        // A view that is never taken for stale would answer its own refresh.
        let is_own_answer =
            matches!(sql.statement, Statement::Refresh(_)) && self.profile.stale_when() == StaleWhen::Never;
        let wanted = match self.hint_of(sql).or(is_own_answer.then_some(Hint::NoRewrite))? {
            _ if rewrite.hints || rewrite.off.is_none() || !self.profile.is_spelt() => return None,
            Hint::NoRewrite if rewrite.bypass.is_some() && !is_own_answer => return None,
            hint => hint != Hint::NoRewrite,
        };
        let switches = [wanted, !wanted].map(|on| Statement::Set(SessionSetting::Rewrite(on)).into());
        (wanted != self.rewriting.contains(&connection)).then_some(switches)
    }

    /// The statement that gives the plan of a query that a view may have answered.
    pub fn explain(&self, sql: &Sql) -> Option<String> {
        let template = self.profile.rewrite.explain.as_ref()?;
        let may_use_view = match &sql.statement {
            // The user's own SQL may have made views that only the engine knows of.
            Statement::Select(_) => !self.views.is_empty() || sql.verbatim().is_some(),
            Statement::Opaque => self.is_opaque_query(sql),
            _ => false,
        };
        if !may_use_view || self.hint_of(sql) == Some(Hint::NoRewrite) {
            return None;
        }
        let query = self.sent_for(sql).pop()?;
        self.fill(template, |_| Some(Filling::Sql(query.clone()))).pop()
    }

    /// The views that a plan names, and that its query does not.
    pub fn views_used(&self, sql: &Sql, plan: &str) -> Vec<Name> {
        let mentioned = objects(&tokenize(&sql.text(self.dialect), self.dialect).0, self.dialect);
        let found = self.profile.rewrite.used.iter().flat_map(|used| used.0.captures_iter(plan));
        let mut named: Vec<Name> = found.filter_map(|found| Some(found.get(1)?.as_str().into())).collect();
        let may_be_view = |name: &Name| {
            self.views.contains_key(name) || (sql.verbatim().is_some() && !self.tables.contains_key(name))
        };
        named.retain(|name| may_be_view(name) && !mentioned.contains(name));
        named.sort();
        named.dedup();
        named
    }

    /// `None` for any other setting, and for an engine that has these as they are.
    pub(super) fn rewrite_setting(&self, setting: &SessionSetting) -> Option<Vec<String>> {
        let rewrite = &self.profile.rewrite;
        let template = match setting {
            SessionSetting::Rewrite(true) => &rewrite.on,
            SessionSetting::Rewrite(false) => &rewrite.off,
            SessionSetting::StaleTolerated(_) => &None,
            _ => return None,
        };
        self.plain(template.as_ref()).or((!rewrite.hints).then(Vec::new))
    }

    pub(super) fn record_switch(&mut self, connection: Connection, sql: &Sql) {
        let rewrite = &self.profile.rewrite;
        let is_written_as = |template| {
            let text = sql.verbatim().filter(|_| sql.statement == Statement::Opaque);
            self.plain(template)
                .is_some_and(|it| it.iter().any(|own| text.is_some_and(|it| it.eq_ignore_ascii_case(own))))
        };
        let is_on = match sql.statement {
            Statement::Set(SessionSetting::Rewrite(on)) => on,
            _ if is_written_as(rewrite.on.as_ref()) => true,
            _ if is_written_as(rewrite.off.as_ref()) => false,
            _ => return,
        };
        if is_on {
            self.rewriting.insert(connection);
        } else {
            self.rewriting.remove(&connection);
        }
    }

    /// A query that is not printed again, without the hint that [`Sql::without_rewrite`] gave it.
    pub(super) fn bypassing_text(&self, sql: &Sql) -> Option<Vec<String>> {
        let text = sql.user_text.as_ref().filter(|text| !self.takes_hints() && text.contains(NO_REWRITE))?;
        let is_kept = sql.statement == Statement::Opaque || (!sql.is_portable && !self.is_moved(sql));
        (is_kept && self.hint_of(sql).is_some()).then(|| self.bypassing(text.replace(NO_REWRITE, "")))
    }

    /// A query that has a hint, printed without.
    pub(super) fn unhinted(&self, query: &Query) -> Option<Vec<String>> {
        let hint = query.first_select().hint.as_ref().filter(|_| !self.takes_hints())?;
        let mut plain = query.clone();
        plain.walk_mut(&mut |inner| inner.as_select_mut().into_iter().for_each(|select| select.hint = None));
        let text = self.printer().print(&plain);
        Some(if *hint == Hint::NoRewrite { self.bypassing(text) } else { vec![text] })
    }

    fn bypassing(&self, query: String) -> Vec<String> {
        match &self.profile.rewrite.bypass {
            Some(template) => self.fill(template, |_| Some(Filling::Sql(query.clone()))),
            None => vec![query],
        }
    }

    fn takes_hints(&self) -> bool {
        self.profile.rewrite.hints && self.profile.rewrite.bypass.is_none()
    }

    fn hint_of(&self, sql: &Sql) -> Option<Hint> {
        match &sql.statement {
            Statement::Select(query) => query.first_select().hint.clone(),
            Statement::Opaque if sql.user_text.as_ref()?.contains(NO_REWRITE) && self.is_opaque_query(sql) => {
                Some(Hint::NoRewrite)
            }
            _ => None,
        }
    }

    fn is_opaque_query(&self, sql: &Sql) -> bool {
        let tokens = tokenize(sql.user_text.as_deref().unwrap_or_default(), self.dialect).0;
        starts_with_any(&tokens, &["select", "with", "("]) && tokens.iter().all(|it| it.token != Token::SemiColon)
    }
}
