//! The table of planted faults. It is the point of its command, so it is never cut short.

use super::screen::{Ink, Screen, width};
use crate::output::figures::MutantScore;
use crate::results::run::Run;
use crate::text::grouped;

impl Screen {
    /// The hardest come last, where they stay in sight.
    pub fn table_of_mutants(&mut self, run: &Run) {
        let names = width(run.mutants.iter().map(|mutant| mutant.name.as_str()).chain(["mutant"]));
        let rules = width(run.mutants.iter().filter_map(|mutant| mutant.rule.as_deref()).chain(["by rule"]));
        let row = |[name, result, rule, scenarios, seconds, steps]: [&str; 6]| {
            format!("{name:names$}  {result:8}  {rule:rules$}  {scenarios:>9}  {seconds:>7}  {steps:>5}")
        };
        self.line(Ink::Bold, &row(["mutant", "result", "by rule", "scenarios", "seconds", "steps"]));
        for mutant in MutantScore::of(run).hardest_first.iter().rev() {
            let (ink, result) = if mutant.caught { (Ink::Plain, "caught") } else { (Ink::Red, "SURVIVED") };
            let rule = mutant.rule.as_deref().unwrap_or("-");
            let seconds = format!("{:.2}", mutant.time.as_secs_f64());
            let steps = mutant.statements.map_or("-".into(), |steps| steps.to_string());
            self.line(ink, &row([&mutant.name, result, rule, &grouped(mutant.scenarios), &seconds, &steps]));
        }
        self.blank();
    }
}
