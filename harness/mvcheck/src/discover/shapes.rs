//! Learns which shapes a kind of view refuses, by offering it generated views.
//!
//! Each round generates only what has not been ruled out, so that a common reason for refusal stops hiding the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mvcheck_sim::{Choices, GeneratorOptions, generate};
use mvcheck_sql::ast::{Query, Statement};
use mvcheck_sql::profile::{Combination, Construct, Constructs, Variants};
use mvcheck_sql::{Capability, EngineError, ErrorKind, FullProfile};

use super::Lack;
use super::probe::Prober;

const ROUNDS: u64 = 6;
const SCENARIOS_A_ROUND: u64 = 100;
const SCENARIOS_A_SLOW_ROUND: u64 = 3;
/// Fewer refusals than this with one message tell nothing of their cause.
const REFUSALS_MIN: usize = 3;
/// Most generated joins and subqueries have one of these. Half of the views do without, or the join would get the blame.
const OFTEN_IN_THE_WAY: [Construct; 5] = [
    Construct::UnselectedJoinKey,
    Construct::UnselectedExistsKey,
    Construct::NonEquiJoin,
    Construct::NotExists,
    Construct::ScalarSubquery,
];

pub struct Shapes {
    pub offered: usize,
    pub accepted: usize,
    pub without: Vec<Lack>,
    /// The commonest reason for refusal.
    pub error: Option<String>,
    /// How many views failed with each message that is no refusal. They rule nothing out.
    pub doubts: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Samples {
    accepted: Vec<Constructs>,
    /// By the engine's message.
    refused: BTreeMap<String, Vec<Constructs>>,
    doubts: BTreeMap<String, usize>,
}

pub fn learn(prober: &mut Prober, profile: &FullProfile, kind: usize) -> Result<Shapes, EngineError> {
    let per_round = if profile.cost.slow_ddl { SCENARIOS_A_SLOW_ROUND } else { SCENARIOS_A_ROUND };
    let mut samples = Samples::default();
    let mut without = Vec::<Lack>::new();
    let name = kind_name(profile, kind);
    for round in 0..ROUNDS {
        prober.say(&format!(
            "views.{name}: round {} of {ROUNDS}, {} accepted so far",
            round + 1,
            samples.accepted.len()
        ));
        // No query has an index. Naming something tells the generator not to keep to the simplest views.
        let options = [&[Construct::Index][..], &OFTEN_IN_THE_WAY].map(|also| {
            let also = also.iter().map(|construct| Combination::from(*construct));
            options(profile, kind, without.iter().map(|lack| lack.what.clone()).chain(also).collect())
        });
        for (seed, options) in (round * per_round..(round + 1) * per_round).zip(options.iter().cycle()) {
            samples.offer(prober, profile, kind, options, seed)?;
        }
        if samples.accepted.is_empty() {
            without.clear();
            break;
        }
        without = samples.explain();
    }
    // An engine may accept a view that it does not promise to maintain, and only its manual can say so.
    for what in &profile.views[kind].without {
        if samples.accepted.iter().any(|constructs| what.constructs.is_subset(constructs)) {
            without
                .push(Lack { what: what.clone(), why: "accepted, but left out by the profile that was given".into() });
        }
    }
    let accepted = samples.accepted.len();
    let refused = samples.refused.values().map(Vec::len).sum::<usize>();
    let doubtful: usize = samples.doubts.values().sum();
    let offered = accepted + refused + doubtful;
    if let Some((message, _)) =
        samples.doubts.iter().max_by_key(|(_, count)| **count).filter(|_| doubtful > offered / 2)
    {
        return Err(EngineError::Unavailable(format!(
            "{doubtful} of {offered} views of the kind `{name}` failed with an error that is no refusal: {message}\n\
             If it is one, list it under `refused` in the profile's `[errors]`."
        )));
    }
    let error = samples.refused.into_iter().max_by_key(|(_, views)| views.len()).map(|(message, _)| message);
    Ok(Shapes { offered, accepted, without, error, doubts: samples.doubts })
}

fn kind_name(profile: &FullProfile, kind: usize) -> String {
    profile.views.get_index(kind).map(|(name, _)| name.to_string()).unwrap_or_default()
}

/// For scenarios that are only a set-up, with views of this one kind.
fn options(profile: &FullProfile, kind: usize, without: Vec<Combination>) -> GeneratorOptions {
    let profile = profile.clone().edited(|parts| {
        parts.views = parts.views.clone().into_iter().skip(kind).take(1).collect();
        parts.views[0].without = without;
    });
    // A refusal for want of a log, or of an inner view, says nothing of the query's shape.
    let unwanted = [Capability::NestedViews, Capability::Logs, Capability::RowBinlog, Capability::ViewDependencies];
    let profile = profile.with_summary(|summary| summary.capabilities.retain(|it| !unwanted.contains(it)));
    GeneratorOptions { steps: 0, ..GeneratorOptions::new(profile) }
}

impl Samples {
    fn offer(
        &mut self,
        prober: &mut Prober,
        profile: &FullProfile,
        kind: usize,
        options: &GeneratorOptions,
        seed: u64,
    ) -> Result<(), EngineError> {
        prober.reset()?;
        let mut control = None;
        for mut step in generate(options, Choices::from_seed(seed)).steps {
            let Some(sql) = step.action.sql_mut() else { continue };
            match (&sql.statement, &control) {
                (Statement::CreateTable(_), _) if prober.execute(sql)?.is_err() => break,
                (Statement::CreateTable(table), _) => {
                    control = Some(Statement::Select(Query::star(table.name.clone())).into());
                }
                (Statement::CreateView(view), Some(control)) => {
                    let constructs = Construct::of_query(&view.query);
                    sql.variants.0.insert(Variants::KIND.into(), kind_name(profile, kind));
                    let Err(failure) = prober.offer(sql, control)? else {
                        self.accepted.push(constructs);
                        continue;
                    };
                    let message = without_names(&failure.message);
                    if prober.is_refusal(&failure) {
                        self.refused.entry(message).or_default().push(constructs);
                    } else {
                        *self.doubts.entry(message).or_default() += 1;
                    }
                    // The engine may be gone, and every later view would fail with it.
                    if failure.kind == ErrorKind::Internal {
                        break;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A few constructs, or pairs of them, that no accepted view has and that most refused ones do.
    fn explain(&self) -> Vec<Lack> {
        let mut lacks = Vec::new();
        let mut unexplained = self.refused.clone();
        while let Some((message, cause)) = self.likeliest_cause(&unexplained) {
            for views in unexplained.values_mut() {
                views.retain(|constructs| !cause.is_subset(constructs));
            }
            lacks.push(Lack { what: cause.into(), why: message });
        }
        lacks.sort_by(|a, b| a.what.cmp(&b.what));
        lacks
    }

    /// What the most views with one message have in common. Of two that explain as many, the narrower is taken.
    fn likeliest_cause(&self, unexplained: &BTreeMap<String, Vec<Constructs>>) -> Option<(String, Constructs)> {
        let all = || self.accepted.iter().chain(self.refused.values().flatten());
        let causes = unexplained.iter().flat_map(|(message, views)| {
            let pairs = |it: &Constructs| {
                it.iter().flat_map(|a| it.range(a..).map(|b| Constructs::from([*a, *b]))).collect::<Vec<_>>()
            };
            let mut counts: BTreeMap<Constructs, usize> = BTreeMap::new();
            for cause in views.iter().flat_map(pairs) {
                *counts.entry(cause).or_default() += 1;
            }
            counts
                .into_iter()
                .filter(|(_, count)| *count >= REFUSALS_MIN)
                .map(move |(cause, count)| (message, cause, count))
        });
        let unseen = causes.filter(|(_, cause, _)| !self.accepted.iter().any(|accepted| cause.is_subset(accepted)));
        let best = unseen.max_by_key(|(_, cause, count)| {
            (*count, Reverse(all().filter(|constructs| cause.is_subset(constructs)).count()), Reverse(cause.len()))
        });
        best.map(|(message, cause, _)| (message.clone(), cause))
    }
}

/// Generated names have digits, and one reason for refusal should be one message.
fn without_names(message: &str) -> String {
    let mut words: Vec<&str> =
        message.split_whitespace().map(|word| if word.contains(char::is_numeric) { "…" } else { word }).collect();
    words.dedup();
    words.join(" ")
}
