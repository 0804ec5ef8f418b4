//! The one source of choices behind every scenario. It deals only in integers, so its stream is the same everywhere.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

#[derive(Clone, Debug)]
pub struct Choices {
    /// One byte decides each choice, until they run out.
    bytes: std::vec::IntoIter<u8>,
    generator: Xoshiro256PlusPlus,
}

impl Choices {
    pub fn from_seed(seed: u64) -> Self {
        Self { bytes: Vec::new().into_iter(), generator: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    /// For a fuzzer or a property test: changing or adding one byte changes one choice. Any bytes make a whole
    /// scenario, since the choices after them are random.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into_iter(), ..Self::from_seed(0) }
    }

    /// A stream of its own, for a task whose turns come in no fixed order.
    pub(crate) fn fork(&mut self) -> Self {
        Self::from_seed(self.generator.next_u64())
    }

    /// A number below the bound, or 0 if the bound is 0.
    pub fn below(&mut self, bound: usize) -> usize {
        let drawn = self.generator.next_u32();
        let Some(byte) = self.bytes.next() else { return (drawn as usize).checked_rem(bound).unwrap_or(0) };
        // A byte is a fraction of the bound, so it means much the same when a weight changes. The random bits below
        // it keep every option within reach of a bound above 256.
        let fraction = u32::from(byte) << 24 | drawn >> 8;
        ((u128::from(fraction) * bound as u128) >> 32) as usize
    }

    pub fn between(&mut self, least: usize, greatest: usize) -> usize {
        least + self.below(greatest - least + 1)
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn one_of<T: Clone, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.below(N)].clone()
    }

    pub fn pick<T>(&mut self, options: impl IntoIterator<Item = T>) -> Option<T> {
        let mut options: Vec<T> = options.into_iter().collect();
        (!options.is_empty()).then(|| options.swap_remove(self.below(options.len())))
    }

    /// `None` if every weight is 0.
    pub fn weighted<T: Copy>(&mut self, options: &[(usize, T)]) -> Option<T> {
        let mut drawn = self.below(options.iter().map(|(weight, _)| weight).sum());
        options.iter().find_map(|(weight, option)| match drawn.checked_sub(*weight) {
            Some(rest) => {
                drawn = rest;
                None
            }
            None => Some(*option),
        })
    }
}
