//! Planted faults: mistakes that an engineer could make, by which mvcheck measures what it can find.
//!
//! Each is a variant in [`list`], and one `has(Mutant::…)` in the engine. One that takes more than a line or two is
//! in `ddl/mutants.rs`, `rewrite/mutants.rs`, `engine/mutants.rs` or `recovery.rs`, which do nothing to the sound engine.

mod list;

use strum::{EnumMessage, EnumProperty, VariantArray};

pub use self::list::Mutant;

/// The mutants that are planted in an engine, with a bit for each.
#[derive(Clone, Copy)]
pub struct Planted(u128);

const _: () = assert!(Mutant::VARIANTS.len() <= u128::BITS as usize);

impl Planted {
    pub fn new(mutants: impl IntoIterator<Item = Mutant>) -> Self {
        Self(mutants.into_iter().fold(0, |bits, mutant| bits | 1 << mutant as u32))
    }

    pub fn has(self, mutant: Mutant) -> bool {
        self.0 & 1 << mutant as u32 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Mutant> {
        Mutant::VARIANTS.iter().copied().filter(move |mutant| self.has(*mutant))
    }
}

impl Mutant {
    /// The mistake, in a sentence.
    pub fn description(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// The class of published defects that it stands for, from `F01` to `F30`, if there is one.
    pub fn fault_class(self) -> Option<&'static str> {
        self.get_str("class")
    }

    /// The id of the rule that it breaks first. Others may break in consequence.
    pub fn rule(self) -> &'static str {
        self.get_str("rule").unwrap_or_default()
    }

    /// `interleaving`, `fault` or `race`, if one connection on a healthy server cannot show it. Only in a race do other
    /// statements run in the middle of a query or of a view's creation.
    pub fn needs(self) -> Option<&'static str> {
        self.get_str("needs")
    }
}
