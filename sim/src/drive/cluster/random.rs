//! Random choices inside the simulation. They all come from madsim's generator, and so from the seed.

use std::time::Duration;

use madsim::rand::{Rng, thread_rng};

pub fn percent(chance: u32) -> bool {
    thread_rng().gen_ratio(chance, 100)
}

pub fn one_of<T: Copy, const N: usize>(options: [T; N]) -> T {
    options[thread_rng().gen_range(0..N as u32) as usize]
}

pub fn pick<T: Copy>(options: &[T]) -> Option<T> {
    let count = options.len() as u32;
    (count > 0).then(|| options[thread_rng().gen_range(0..count) as usize])
}

pub fn up_to(longest: Duration) -> Duration {
    thread_rng().gen_range(Duration::ZERO..=longest)
}
