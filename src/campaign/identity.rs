//! When two sightings are one cause. A run folds its causes by this, and `report` those of shards.

use crate::model::{Fault, Faults, Finding, Level, RuleId, finding_id};

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub rule: RuleId,
    pub signature: &'a str,
    pub faults: &'a Faults,
    pub level: Level,
}

/// The faults that an id can name beside EOF.
pub fn named(faults: &Faults) -> impl Iterator<Item = Fault> {
    faults.iter().copied().filter(|fault| *fault != Fault::Eof)
}

/// Whether a trial with `applied` had all that a finding with `needed` takes.
pub fn suffices(applied: &Faults, needed: &Faults) -> bool {
    match named(needed).next() {
        Some(_) => named(needed).all(|fault| applied.contains(&fault)),
        None => needed.is_subset(applied),
    }
}

impl<'a> Identity<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        Self { rule: finding.rule, signature: &finding.signature, faults: &finding.faults, level: finding.level }
    }

    pub fn id(self) -> String {
        finding_id(self.faults, self.rule)
    }

    /// A host's death also ends stdin and breaks the outputs, and a crash is nearly always about one of those.
    pub fn may_be_about_streams(self) -> bool {
        self.rule == RuleId::NoCrash && self.faults.contains(&Fault::HostDeath)
    }

    /// Its faults, and those that they bring with them.
    pub fn applied(self) -> Faults {
        let implied = [Fault::Eof, Fault::BrokenStdout, Fault::BrokenStderr];
        self.faults.iter().copied().chain(implied.into_iter().filter(|_| self.may_be_about_streams())).collect()
    }

    /// Sorts each cause after all that could explain it.
    pub fn simplicity(self) -> (usize, bool, String, usize) {
        (named(&self.applied()).count(), !self.faults.is_empty(), self.id(), self.faults.len())
    }

    /// Whether `other` is this cause again, seen with more faults than it needs.
    pub fn explains(self, other: Self) -> bool {
        let as_serious = self.level >= other.level.min(Level::Convention);
        (self.rule, self.signature) == (other.rule, other.signature)
            && (self.id() == other.id() || (as_serious && suffices(&other.applied(), self.faults)))
    }

    /// The position of the known cause that takes this one in.
    pub fn folds_into(self, mut known: impl Iterator<Item = Self> + Clone) -> Option<usize> {
        // A fault that is enough on its own keeps its own finding.
        let stands_alone = self.applied().len() == 1 && !self.faults.contains(&Fault::Eof);
        let twin = known.clone().position(|known| known.id() == self.id() && known.explains(self));
        twin.or_else(|| known.position(|known| known.explains(self) && (known.faults.is_empty() || !stands_alone)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Fault::*;

    fn folds(rule: RuleId, seen: &[Fault], known: &[Fault]) -> bool {
        let [seen, known] = [seen, known].map(|faults| faults.iter().copied().collect::<Faults>());
        let identity = |faults| Identity { rule, signature: "same", faults, level: Level::Convention };
        identity(&seen).folds_into([identity(&known)].into_iter()).is_some()
    }

    #[test]
    fn more_faults_fold_into_fewer_but_a_sole_fault_keeps_its_id() {
        assert!(folds(RuleId::NoOrphans, &[Eof, Sigterm], &[Eof]));
        assert!(folds(RuleId::NoOrphans, &[Sigterm], &[]));
        assert!(!folds(RuleId::NoOrphans, &[Sigterm], &[Eof]));
        assert!(!folds(RuleId::NoOrphans, &[Eof], &[Eof, Sigterm]));
    }

    #[test]
    fn only_a_crash_after_a_host_death_is_put_down_to_its_streams() {
        assert!(folds(RuleId::NoCrash, &[HostDeath], &[BrokenStdout, Eof]));
        assert!(!folds(RuleId::NoOrphans, &[HostDeath], &[Eof]));
    }
}
