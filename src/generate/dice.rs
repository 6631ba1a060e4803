//! Draws from proptest strategies, in an order that a seed and a run's index fix.

use proptest::prelude::{Just, Strategy};
use proptest::strategy::{Union, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::fmt::Debug;

pub struct Dice(TestRunner);

impl Dice {
    pub fn new(seed: u64, index: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8..16].copy_from_slice(&index.to_le_bytes());
        // `PROPTEST_*` variables reach this config, but no strategy that we use reads it.
        Self(TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &key)))
    }

    pub fn roll<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.0).expect("a strategy without filters rejects nothing").current()
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.roll(0..100_u32) < percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(0..choices.len())]
    }

    pub fn weighted<T: Copy + Debug>(&mut self, choices: &[(u32, T)]) -> T {
        self.roll(Union::new_weighted(choices.iter().map(|(weight, choice)| (*weight, Just(*choice))).collect()))
    }

    /// Each item with the given chance, in a random order.
    pub fn subset<T: Clone + Debug>(&mut self, mut items: Vec<T>, percent: u32) -> Vec<T> {
        items.retain(|_| self.chance(percent));
        self.roll(Just(items).prop_shuffle())
    }
}
