//! Exhaustive exploration: stateright visits every interleaving of small cases of the model's own state machines.
//!
//! A property that holds here holds for every order of events, and only within the case's bounds.

mod gc;
mod maintenance;
mod search;

use mvcheck_model::gc::Variant;
use strum::VariantArray;

pub use gc::GcCase;
pub use maintenance::{Connections, explore_maintenance};
pub use search::{CheckedProperty, Exploration};

/// Every case, each explored when the iterator reaches it.
pub fn explore() -> impl Iterator<Item = Exploration> {
    let gc = Variant::VARIANTS
        .iter()
        .flat_map(|&variant| [1, 2].map(|batch_size| GcCase { variant, batch_size, logs_max: 3, faults_max: 2 }));
    let maintenance = Connections::VARIANTS.iter().map(|workload| explore_maintenance(*workload, None));
    gc.map(GcCase::explore).chain(maintenance)
}
