//! Whether real time allows the commit point that each read holds.

use std::collections::HashMap;

use itertools::Itertools;
use mvcheck_sql::history::{Call, Ending, Operation, Upkeep};

use super::point::reads;
use super::{Anomaly, Checker, PlacedRead};
use crate::rule::Rule;
use crate::violation::Kind;

/// A writer's transaction, by the places of operations in the history.
#[derive(Clone, Copy)]
struct PlacedTransaction {
    /// Its last attempt. Every earlier one failed.
    commit: usize,
    /// What first showed that it had committed: its own reply, or a read.
    witness: Option<usize>,
}

type Transactions = HashMap<(usize, i64), PlacedTransaction>;

impl<'a> Checker<'a> {
    fn operation(&self, index: usize) -> &'a Operation {
        &self.history.operations[index]
    }

    pub(super) fn check_order(&mut self, all: &[PlacedRead]) {
        let transactions = self.transactions(all);
        let mut refreshes = vec![Vec::new(); self.history.relations.len()];
        let operations = &self.history.operations;
        for (index, operation) in operations.iter().enumerate().filter(|(_, it)| it.is_done()) {
            if let Call::Create(relation) | Call::Refresh(relation) = operation.call {
                // With each, the one that was invoked last of all that have returned so far.
                let latest = refreshes[relation]
                    .last()
                    .map(|&(_, it)| it)
                    .filter(|it: &usize| operations[*it].invoked > operation.invoked);
                refreshes[relation].push((operation.returned, latest.unwrap_or(index)));
            }
        }
        for read in all {
            let returned = refreshes[read.relation].partition_point(|(at, _)| *at < operations[read.index].invoked);
            let refresh = returned.checked_sub(1).map(|last| refreshes[read.relation][last].1);
            match self.too_new(read, &transactions).or_else(|| self.too_old(read, refresh, &transactions)) {
                Some(anomaly) => self.report(anomaly),
                None => self.held(self.rule_of(read.relation, Rule::RefreshLateCommit)),
            }
        }
        for (_, own) in all.iter().into_group_map_by(|read| read.relation).into_iter().sorted_by_key(|it| it.0) {
            self.check_chain(&own);
            self.check_stillness(&own, &transactions);
        }
    }

    fn transactions(&self, all: &[PlacedRead]) -> Transactions {
        let mut transactions = Transactions::new();
        for (index, operation) in self.history.operations.iter().enumerate() {
            if let Call::Commit { writer, number } = operation.call {
                transactions.insert(
                    (writer, number),
                    PlacedTransaction { commit: index, witness: operation.is_done().then_some(index) },
                );
            }
        }
        // A writer stops at a commit whose outcome is unknown, so a read that holds that one holds no later one.
        for read in all {
            for key in read.point.iter().copied().enumerate() {
                let unknown =
                    transactions.get_mut(&key).filter(|it| self.operation(it.commit).ending == Ending::Unknown);
                unknown.map(|it| it.witness.get_or_insert(read.index));
            }
        }
        transactions
    }

    /// It holds a transaction that had not been committed.
    fn too_new(&self, read: &PlacedRead, transactions: &Transactions) -> Option<Anomaly> {
        read.point.iter().copied().enumerate().find_map(|(writer, number)| {
            let commit = transactions.get(&(writer, number)).map(|it| it.commit);
            // A writer tries again until it commits, and a history that is cut short may lack its last attempt.
            let is_last_attempt = number == self.history.writers[writer] && !self.history.is_cut_short;
            let is_impossible = |it: &Operation| {
                (is_last_attempt && matches!(it.ending, Ending::Failed { .. }))
                    || it.invoked > self.operation(read.index).returned
            };
            (number > self.history.writers[writer] || commit.is_some_and(|it| is_impossible(self.operation(it)))).then(
                || {
                    let summary = format!(
                        "{} holds transaction {number} of writer {writer}, which had not been committed",
                        self.name(read)
                    );
                    let rule = self.rule_of(read.relation, Rule::RefreshSnapshot);
                    Anomaly::new(
                        rule,
                        Kind::WrongResult,
                        "holds what was not committed",
                        summary,
                        commit.into_iter().chain([read.index]),
                    )
                },
            )
        })
    }

    /// It lacks a transaction that had committed before its refresh, or before another that it holds.
    fn too_old(&self, read: &PlacedRead, refresh: Option<usize>, transactions: &Transactions) -> Option<Anomaly> {
        let relation = &self.history.relations[read.relation];
        let writers = || read.point.iter().copied().enumerate().filter(|(writer, _)| reads(relation.shape, *writer));
        let held = writers().filter_map(|key| Some(transactions.get(&key)?.commit));
        let floor =
            if matches!(relation.upkeep, Upkeep::Refreshed | Upkeep::OnDemand) { refresh } else { Some(read.index) };
        let latest = held.chain(floor).max_by_key(|it| self.operation(*it).invoked)?;
        writers().find_map(|(writer, number)| {
            let PlacedTransaction { commit, witness } = *transactions.get(&(writer, number + 1))?;
            let witness = witness.filter(|it| self.operation(*it).returned < self.operation(latest).invoked)?;
            let before = match self.operation(latest).call {
                Call::Commit { writer, number } => format!("transaction {number} of writer {writer}, which it holds"),
                Call::Read(_) => "the read".into(),
                _ => "the view's last refresh".into(),
            };
            let summary = format!(
                "{} lacks transaction {} of writer {writer}, which had committed before {before}",
                self.name(read),
                number + 1
            );
            let kind = if relation.upkeep == Upkeep::Table { Kind::DataLoss } else { Kind::WrongResult };
            let proof = [commit, witness, latest, read.index].into_iter().dedup();
            Some(Anomaly::new(
                self.rule_of(read.relation, Rule::RefreshEqualsRecompute),
                kind,
                "lacks a commit",
                summary,
                proof,
            ))
        })
    }

    /// The reads are of one relation, in the order in which they returned.
    fn check_chain(&mut self, own: &[&PlacedRead]) {
        let progress = |read: &PlacedRead| read.point.iter().sum::<i64>();
        let precedes = |a: &PlacedRead, b: &PlacedRead| a.point.iter().zip(&b.point).all(|(a, b)| a <= b);
        let rule = self.rule_of(own[0].relation, Rule::RefreshSnapshot);
        let mut furthest: Vec<&PlacedRead> = Vec::new();
        for read in own {
            let returned =
                own.partition_point(|it| self.operation(it.index).returned < self.operation(read.index).invoked);
            match returned.checked_sub(1).and_then(|last| furthest.get(last)).filter(|earlier| !precedes(earlier, read))
            {
                Some(earlier) => {
                    let summary = format!("{} lacks a transaction that an earlier read of it held", self.name(read));
                    self.report(Anomaly::new(
                        rule,
                        Kind::WrongResult,
                        "goes back",
                        summary,
                        [earlier.index, read.index],
                    ));
                }
                None => self.held(rule),
            }
            furthest.push(furthest.last().copied().filter(|it| progress(it) > progress(read)).unwrap_or(read));
        }
        for (a, b) in own.iter().sorted_by_key(|read| progress(read)).tuple_windows().filter(|(a, b)| !precedes(a, b)) {
            let summary = format!("two reads of {} each hold a transaction that the other lacks", self.name(a));
            self.report(Anomaly::new(
                rule,
                Kind::WrongResult,
                "has no one order of commits",
                summary,
                [a.index, b.index].into_iter().sorted(),
            ));
        }
    }

    /// A view that only a refresh changes holds no commit that was sent after its refreshes had returned.
    fn check_stillness(&mut self, own: &[&PlacedRead], transactions: &Transactions) {
        let relation = own[0].relation;
        if self.history.relations[relation].upkeep != Upkeep::OnDemand || self.history.is_cut_short {
            return;
        }
        let changes = |it: &Operation| [Call::Create(relation), Call::Refresh(relation)].contains(&it.call);
        let refreshes = self.history.operations.iter().positions(changes);
        let mut refreshes = refreshes.sorted_by_key(|it| self.operation(*it).invoked).peekable();
        // Of those that have begun, the one that returned last.
        let mut last = None;
        for read in own {
            let returned = self.operation(read.index).returned;
            while let Some(refresh) = refreshes.next_if(|it| self.operation(*it).invoked < returned) {
                // One that is not known to be done may have left the server at work.
                if !self.operation(refresh).is_done() {
                    return;
                }
                last = last.max(Some(refresh));
            }
            let Some(refresh) = last else { continue };
            let held = read.point.iter().copied().enumerate().filter_map(|key| Some(transactions.get(&key)?.commit));
            let mut late = held.filter(|it| self.operation(*it).invoked > self.operation(refresh).returned);
            if let Some(commit) = late.next() {
                let summary = format!("{} holds a transaction that was sent after its last refresh", self.name(read));
                let proof = [refresh, commit, read.index];
                let signature = "changes without a refresh";
                self.report(Anomaly::new(Rule::RefreshEqualsRecompute, Kind::WrongResult, signature, summary, proof));
            }
        }
    }

    fn name(&self, read: &PlacedRead) -> &'a str {
        &self.history.relations[read.relation].name
    }
}
