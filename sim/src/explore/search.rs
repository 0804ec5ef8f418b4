//! Runs stateright on one case, and finds the shortest counterexample of each property that breaks.

use std::hash::Hash;

use stateright::{Checker, Model, Path, Property};

/// The result of one case.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// What was explored.
    pub subject: String,
    /// The case's limits, in words.
    pub bounds: String,
    /// Distinct states visited.
    pub states: usize,
    pub properties: Vec<CheckedProperty>,
}

#[derive(Clone, Debug)]
pub struct CheckedProperty {
    pub name: &'static str,
    /// The subject is known to break it.
    pub is_expected_to_break: bool,
    /// The shortest way to break it, with a sentence for each step.
    pub counterexample: Option<Vec<String>>,
}

impl CheckedProperty {
    /// A known defect that is not found is also unexpected: the case no longer reaches it.
    pub fn is_as_expected(&self) -> bool {
        self.counterexample.is_some() == self.is_expected_to_break
    }
}

/// A model that can describe itself and its actions.
pub(super) trait Explorable:
    Model<State: Clone + Hash + PartialEq + Send + Sync, Action: Clone + PartialEq> + Clone + Send + Sync + 'static
{
    fn subject(&self) -> String;

    fn bounds(&self) -> String;

    fn is_known_to_break(&self, _property: &str) -> bool {
        false
    }

    fn describe(&self, before: &Self::State, action: &Self::Action) -> String;
}

pub(super) fn search(case: impl Explorable) -> Exploration {
    let checker = case.clone().checker().spawn_bfs().join();
    let broken = checker.discoveries();
    let properties = case.properties().into_iter().map(|property| CheckedProperty {
        name: property.name,
        is_expected_to_break: case.is_known_to_break(property.name),
        counterexample: (broken.contains_key(property.name))
            .then(|| SingleProperty { case: case.clone(), property }.shortest_counterexample()),
    });
    Exploration {
        subject: case.subject(),
        bounds: case.bounds(),
        states: checker.unique_state_count(),
        properties: properties.collect(),
    }
}

/// A case with one of its properties. While any other holds, stateright searches on and keeps the last
/// counterexample that it meets. With one, it stops at the first, which breadth first is the shortest.
struct SingleProperty<C: Explorable> {
    case: C,
    property: Property<C>,
}

impl<C: Explorable> SingleProperty<C> {
    fn shortest_counterexample(self) -> Vec<String> {
        let checker = self.checker().spawn_bfs().join();
        let Self { case, property } = checker.model();
        let path = checker.discovery(property.name).into_iter().flat_map(Path::into_vec);
        path.filter_map(|(state, action)| Some(case.describe(&state, &action?))).collect()
    }
}

impl<C: Explorable> Model for SingleProperty<C> {
    type State = C::State;
    type Action = C::Action;

    fn init_states(&self) -> Vec<C::State> {
        self.case.init_states()
    }

    fn actions(&self, state: &C::State, all: &mut Vec<C::Action>) {
        self.case.actions(state, all);
    }

    fn next_state(&self, state: &C::State, action: C::Action) -> Option<C::State> {
        self.case.next_state(state, action)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let holds = |it: &Self, state: &C::State| (it.property.condition)(&it.case, state);
        vec![Property::always(self.property.name, holds)]
    }
}
