//! Exhaustive exploration: stateright visits every interleaving of small cases of the model's own state machines.
//!
//! A property that holds here holds for every order of events, and only within the case's bounds.

mod gc;
mod maintenance;

use std::hash::Hash;

use mvcheck_model::gc::Variant;
use stateright::{Checker, Model, Path, Property};
use strum::VariantArray;

pub use gc::GcCase;
pub use maintenance::{Cast, explore_maintenance};

/// What came of one case.
#[derive(Clone, Debug)]
pub struct Exploration {
    /// What was explored.
    pub subject: String,
    /// The case's limits, in words.
    pub bounds: String,
    /// Distinct states visited.
    pub states: usize,
    pub properties: Vec<Checked>,
}

#[derive(Clone, Debug)]
pub struct Checked {
    pub name: &'static str,
    /// The subject is known to break it.
    pub is_expected_to_break: bool,
    /// The shortest way to break it, with a sentence for each step.
    pub counterexample: Option<Vec<String>>,
}

impl Checked {
    /// A known flaw that goes unfound is a surprise too: the case has stopped reaching it.
    pub fn is_as_expected(&self) -> bool {
        self.counterexample.is_some() == self.is_expected_to_break
    }
}

/// Every case, each explored when the iterator reaches it.
pub fn explore() -> impl Iterator<Item = Exploration> {
    let gc = Variant::VARIANTS
        .iter()
        .flat_map(|&variant| [1, 2].map(|batch_size| GcCase { variant, batch_size, logs_max: 3, faults_max: 2 }));
    let maintenance = Cast::VARIANTS.iter().map(|cast| explore_maintenance(*cast, None));
    gc.map(GcCase::explore).chain(maintenance)
}

/// A model that can be put into words.
trait Case:
    Model<State: Clone + Hash + PartialEq + Send + Sync, Action: Clone + PartialEq> + Clone + Send + Sync + 'static
{
    fn subject(&self) -> String;

    fn bounds(&self) -> String;

    fn is_known_to_break(&self, _property: &str) -> bool {
        false
    }

    fn narrate(&self, before: &Self::State, action: &Self::Action) -> String;
}

fn search(case: impl Case) -> Exploration {
    let checker = case.clone().checker().spawn_bfs().join();
    let broken = checker.discoveries();
    let properties = case.properties().into_iter().map(|property| Checked {
        name: property.name,
        is_expected_to_break: case.is_known_to_break(property.name),
        counterexample: (broken.contains_key(property.name))
            .then(|| Focus { case: case.clone(), property }.shortest_counterexample()),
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
struct Focus<C: Case> {
    case: C,
    property: Property<C>,
}

impl<C: Case> Focus<C> {
    fn shortest_counterexample(self) -> Vec<String> {
        let checker = self.checker().spawn_bfs().join();
        let Self { case, property } = checker.model();
        let path = checker.discovery(property.name).into_iter().flat_map(Path::into_vec);
        path.filter_map(|(state, action)| Some(case.narrate(&state, &action?))).collect()
    }
}

impl<C: Case> Model for Focus<C> {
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
