//! Makes scenarios from a seed, and simpler scenarios from a failing one.

mod legal;

pub use legal::{Illegal, check_legal};

use crate::model::{Covered, Protocol, Scenario};

/// What generated scenarios may use.
#[derive(Clone, Copy, Debug)]
pub struct Palette {
    pub protocol: Protocol,
    /// Whether the user allowed a slow request.
    pub slow: bool,
}

/// Run `index` of a seed. It depends on nothing else, so runs can be made in any order.
pub fn scenario(_seed: u64, _index: u64, _palette: Palette) -> Scenario {
    todo!()
}

/// Legal scenarios that are one move simpler, the boldest move first.
pub fn simpler(_scenario: &Scenario, _protocol: Protocol) -> Vec<Scenario> {
    todo!()
}

pub struct Coverage {}

impl Coverage {
    pub fn new(_palette: Palette) -> Self {
        todo!()
    }

    pub fn add(&mut self, _scenario: &Scenario) {
        todo!()
    }

    pub fn covered(&self) -> Covered {
        todo!()
    }
}
