//! Where the model has no answer, the engine is compared with itself: a view with its query, and a query with the
//! same query under rewrite off.
//!
//! That is weaker than the model, since it misses a row that is lost from both sides.

mod tolerance;
mod volatile;

use mvcheck_sql::tokens::tokenize;
use mvcheck_sql::{Action, Connection, Dialect, Name, Outcome, Sql, Step};

use crate::coverage::Unjudged;
use crate::eval::Difference;
use crate::rule::Rule;
use crate::violation::{Kind, Violation};
use mvcheck_sql::resolve::UNGROUPED;
use tolerance::Tolerances;
pub(crate) use volatile::Volatility;

/// A second query, whose answer shows whether a step's outcome is right.
#[derive(Clone, Debug)]
pub struct CrossCheck {
    pub reference: Step,
    pub(crate) subject: Subject,
    /// `None` where only success and failure are compared.
    tolerances: Option<Tolerances>,
    /// Why two right results need not be alike.
    leeway: Option<String>,
    /// The engine may keep columns of its own after the view's.
    has_hidden_columns: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    /// The step read this view whole.
    View(Name),
    /// The step is a query that rewrite may have answered from these views.
    Rewrite(Vec<Name>),
    /// The step is a query that failed while rewrite was on.
    FailedQuery,
    /// The step is a refresh or a read of this view, and failed for no reason that the model knows.
    FailedView(Name),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Different(Box<Violation>),
    /// The view differs from its query, and may yet be right. That is no finding, and no pass either.
    Doubtful(String),
    /// Why nothing follows from the reference's outcome.
    NotComparable(String),
}

impl CrossCheck {
    /// The error says why the engine's answer to this query proves nothing.
    pub(crate) fn new(
        subject: Subject,
        connection: Connection,
        query: Sql,
        dialect: Dialect,
        volatility: &Volatility,
    ) -> Result<Self, String> {
        let tokens = tokenize(&query.text(dialect), dialect).0;
        let volatile =
            volatility.volatile_word(&tokens).map(|word| format!("`{word}` may give another result each time"));
        let leeway = volatile.or_else(|| tolerance::choice(&tokens));
        let tolerances = match (&subject, &leeway) {
            (Subject::FailedView(_), Some(why)) if volatility.may_write(&tokens) => return Err(why.clone()),
            (Subject::FailedQuery | Subject::FailedView(_), _) => None,
            // Only a view has a state in which a doubt can show, and running a query again must change nothing.
            (_, Some(why)) if matches!(subject, Subject::Rewrite(_)) || volatility.may_write(&tokens) => {
                return Err(why.clone());
            }
            _ => Some(Tolerances::of(&tokens, dialect)),
        };
        let reference = Step::new(connection, Action::Execute(query));
        Ok(Self { reference, subject, tolerances, leeway, has_hidden_columns: false })
    }

    /// With what the model has said of the query, and the profile of the engine.
    pub(crate) fn knowing(mut self, unjudged: Option<&Unjudged>, has_hidden_columns: bool) -> Self {
        let ungrouped = unjudged.filter(|it| it.reason.ends_with(UNGROUPED));
        self.leeway = self.leeway.or_else(|| ungrouped.map(|it| it.reason.clone()));
        Self { has_hidden_columns, ..self }
    }

    /// A user's own sum that is off by more than rounding is wrong, whatever the cause.
    pub(crate) fn without_excuses(self) -> Self {
        Self { tolerances: self.tolerances.map(Tolerances::narrow), ..self }
    }

    pub fn compare(&self, outcome: &Outcome, reference: &Outcome) -> Comparison {
        let not_comparable = |why: &str| Comparison::NotComparable(why.into());
        let answer = match reference {
            Outcome::Done(answer) if answer.views_used.is_empty() => &answer.rows,
            Outcome::Done(_) => return not_comparable("the engine uses a view even with rewrite off"),
            Outcome::Failed(error) => return not_comparable(&format!("the plain query fails: {error}")),
            _ => return not_comparable("the plain query has no answer"),
        };
        let (rule, summary) = match (&self.subject, outcome) {
            // The view may have an index or a type that refuses a row.
            (Subject::FailedView(_), Outcome::Failed(error)) => {
                return Comparison::Doubtful(format!("a refresh or a read failed, and yet its query works: {error}"));
            }
            (_, Outcome::Failed(error)) => {
                let violation =
                    Violation::failed(Rule::RewriteNeverFailsQuery, "a query that works with rewrite off", error);
                return Comparison::Different(Violation { expected: Some(answer.clone()), ..violation }.into());
            }
            (Subject::View(name), _) => {
                (Rule::RefreshEqualsRecompute, format!("{name} does not equal the engine's own answer to its query"))
            }
            _ => (Rule::RewriteSound, "a query gives other rows with rewrite on than with it off".into()),
        };
        let mut outcome = outcome.clone();
        if let (Outcome::Done(reply), Some(first), true) = (&mut outcome, answer.first(), self.has_hidden_columns) {
            reply.rows.iter_mut().for_each(|row| row.truncate(first.len()));
        }
        let outcome = &outcome;
        let narrowly = difference(self.tolerances.map(Tolerances::narrow), reference, outcome);
        match difference(self.tolerances, reference, outcome) {
            None => not_comparable("the two results do not have the same columns"),
            _ if narrowly == Some(Difference::default()) => Comparison::Same,
            Some(difference) if difference == Difference::default() => Comparison::Doubtful(
                "it differs from its query by more than rounding, in a float, a quotient or the spelling of a text"
                    .into(),
            ),
            Some(_) if let Some(why) = &self.leeway => {
                Comparison::Doubtful(format!("it differs from its query, but {why}"))
            }
            Some(difference) => {
                let violation = Violation::new(rule, Kind::WrongResult, summary);
                Comparison::Different(Violation { difference, expected: Some(answer.clone()), ..violation }.into())
            }
        }
    }

    /// Whether a statement that ran twice ended alike. If not, it is volatile or the error was transient.
    pub fn repeats(&self, first: &Outcome, second: &Outcome) -> bool {
        match (first, second) {
            (Outcome::Failed(_), Outcome::Failed(_)) => true,
            (Outcome::Done(_), Outcome::Done(_)) if self.tolerances.is_none() => true,
            _ => difference(self.tolerances, first, second) == Some(Difference::default()),
        }
    }
}

fn difference(tolerances: Option<Tolerances>, expected: &Outcome, actual: &Outcome) -> Option<Difference> {
    let (Outcome::Done(expected), Outcome::Done(actual)) = (expected, actual) else { return None };
    tolerances?.difference(&expected.rows, &actual.rows)
}
