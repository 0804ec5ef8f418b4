//! The one source of choices behind every scenario. It deals only in integers, so its stream is the same everywhere.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

#[derive(Clone, Debug)]
pub struct Choices {
    /// Used up before the generator is, one for each choice.
    bytes: std::vec::IntoIter<u8>,
    generator: Xoshiro256PlusPlus,
}

impl Choices {
    pub fn from_seed(seed: u64) -> Self {
        Self { bytes: Vec::new().into_iter(), generator: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    /// For a fuzzer or a property test: changing one byte changes one choice. Any bytes make a whole scenario.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into_iter(), ..Self::from_seed(0) }
    }

    /// 0 if the bound is.
    pub fn below(&mut self, bound: usize) -> usize {
        let drawn = self.bytes.next().map_or_else(|| self.generator.next_u32(), u32::from);
        (drawn as usize).checked_rem(bound).unwrap_or(0)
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
