//! Fits a case to how a server lives: one trial for each helper, and a skipped day only where the clocks can be moved.

use crate::campaign::subject::Subject;
use crate::model::{Scenario, Step};
use crate::runtime::clock;

/// The most trials that one case about a helper gets.
pub const MOST_HELPERS: usize = 3;

/// There are none if the scenario asks about something that this server does not have.
pub fn scenarios(scenario: Scenario, subject: &Subject) -> Vec<Scenario> {
    let baseline = &subject.baseline;
    if scenario.skips_a_day() {
        // A helper's clock would stay behind.
        return Vec::from_iter(
            (clock::can_be_moved(baseline.language) && baseline.helpers.is_empty()).then_some(scenario),
        );
    }
    if !scenario.needs_a_helper() || scenario.helper.is_some() {
        return vec![scenario];
    }
    let any_will_do = scenario.steps.contains(&Step::KillHelper {});
    let fitting = (1..).zip(&baseline.helpers).filter(|(_, helper)| any_will_do || helper.is_early);
    fitting.take(MOST_HELPERS).map(|(number, _)| Scenario { helper: Some(number), ..scenario.clone() }).collect()
}
