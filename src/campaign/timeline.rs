//! Condenses a history into the few lines that tell its story.

use crate::model::{History, Moment};

pub fn of(_history: &History) -> Vec<Moment> {
    todo!()
}
