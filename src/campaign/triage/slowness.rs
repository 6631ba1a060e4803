//! Tells a server that is slow to exit from one that never does. Both break the same rule, so only the words differ.

use crate::campaign::cause::{Cause, Example};
use crate::campaign::executor::Start;
use crate::campaign::runner::{Company, Runner};
use crate::campaign::state::Campaign;
use crate::driver::{Notice, Spec};
use crate::model::{Fault, History, Mode, Step};
use crate::rules::Sign;
use futures_util::future::join_all;
use std::time::Duration;
use tokio::time::timeout;

/// No host waits longer for a server to exit.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// The hangs that have not had their long wait yet.
pub struct Hangs(Vec<Example>);

/// For each of them, how long the server took to leave, if it did.
pub struct Waits(Vec<(Example, Option<Duration>)>);

impl Hangs {
    pub fn of(campaign: &Campaign) -> Self {
        let settings = campaign.setup.settings;
        // A search or a replay is after speed, and a run that saves nothing is not read finding by finding.
        let is_wanted =
            campaign.setup.work.mode() == Mode::Check && settings.out.is_some() && settings.grace < LONGEST_WAIT;
        let is_a_hang = |cause: &&Cause| {
            // That is a loop round a write that fails, and waiting for it would only burn a CPU.
            let spins = cause.example.history.overdue().is_some_and(|(_, lingering)| lingering.spinning);
            cause.violation().sign == Some(Sign::Stays) && !(spins && cause.faults.iter().any(Fault::breaks_an_output))
        };
        let causes = campaign.ledger.causes.iter().filter(|it| is_wanted && it.holds_up() && it.long_wait.is_none());
        Self(causes.filter(|it| campaign.counts(it)).filter(is_a_hang).map(|it| it.example.clone()).collect())
    }

    pub async fn wait(self, runner: &Runner<'_>) -> Waits {
        let took = join_all(self.0.iter().map(|example| time_to_leave(runner, example))).await;
        Waits(self.0.into_iter().zip(took).collect())
    }
}

impl Waits {
    pub fn enter(self, campaign: &mut Campaign) {
        for (Example { violation, .. }, took) in self.0 {
            let is_it = |it: &&mut Cause| it.faults == violation.faults && it.violation().has_the_cause_of(&violation);
            campaign.ledger.causes.iter_mut().filter(is_it).for_each(|cause| cause.long_wait = Some(took));
        }
    }
}

async fn time_to_leave(runner: &Runner<'_>, example: &Example) -> Option<Duration> {
    let subject = &example.subject;
    let scenario = example.scenario.without_steps(|step| matches!(step, Step::Escalate { .. }));
    let spec = Spec { grace: LONGEST_WAIT, verify: None, ..runner.setup.trial_spec(subject, &scenario) };
    let why = format!("to see whether the server leaves by itself within 10 s after {}", example.trial);
    let mut permit = runner.permit(Company::Any).await;
    let mut watch = |notice: &Notice| permit.notice(notice);
    // The driver's other waits grow with the grace too, so a server that stays is dropped when its time is up.
    let limit = example.history.overdue()?.0 + LONGEST_WAIT;
    let history = timeout(limit, runner.execute_watching(&spec, Start::Cold, &why, &mut watch)).await.ok()?;
    // An exit within the grace shows only that the hang is a race.
    time_since_the_fault(&history).filter(|took| *took > subject.grace && *took <= LONGEST_WAIT)
}

/// From the last fault to an exit that leaves nothing behind.
fn time_since_the_fault(history: &History) -> Option<Duration> {
    let exit = history.own_exit().filter(|_| history.abandoned().is_none() && history.overdue().is_none())?;
    let fault = history.events.iter().rfind(|event| event.kind.fault().is_some())?;
    (!history.leaves_processes()).then(|| exit.at.saturating_sub(fault.at))
}
