//! Decides when two violations or findings have the same cause. A run and a merge of shards both group by this.

use crate::model::{Fault, Faults, Finding, FindingId, Level, RuleId, Trace};
use crate::rules::{NO_CRASH, Violation, parent_watch};

/// The parts of a violation or a finding that tell its cause.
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

impl<'a> From<&'a Violation> for Identity<'a> {
    fn from(Violation { rule, signature, faults, level, .. }: &'a Violation) -> Self {
        Self { rule: *rule, signature, faults, level: *level }
    }
}

impl<'a> Identity<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        Self { rule: finding.rule, signature: &finding.signature, faults: &finding.faults, level: finding.level }
    }

    pub fn id(self) -> FindingId {
        FindingId::new(self.faults, self.rule)
    }

    /// A host's death also ends stdin and breaks the outputs, and a crash is nearly always about one of those.
    pub fn may_be_about_streams(self) -> bool {
        self.rule == NO_CRASH && self.faults.contains(&Fault::HostDeath)
    }

    /// Its faults, and those that they bring with them.
    pub fn applied(self) -> Faults {
        let implied = [Fault::Eof, Fault::BrokenStdout, Fault::BrokenStderr];
        self.faults.iter().copied().chain(implied.into_iter().filter(|_| self.may_be_about_streams())).collect()
    }

    /// A crash that did not get to name its error could be any of the known ones.
    fn is_nameless(self) -> bool {
        (self.rule, self.signature) == (NO_CRASH, Trace::CUT_SHORT)
    }

    /// A sort key that puts each cause after every simpler one that could explain it.
    pub fn simplicity(self) -> (bool, usize, bool, FindingId, usize) {
        let is_vague = self.is_nameless() || parent_watch::is_explicable(self.signature);
        (is_vague, named(&self.applied()).count(), !self.faults.is_empty(), self.id(), self.faults.len())
    }

    /// Whether `other` is this cause again, perhaps cut short or seen with more faults than it needs.
    fn explains(self, other: Self) -> bool {
        self.rule == other.rule
            && (self.signature == other.signature
                || other.is_nameless()
                || parent_watch::is_explicable(other.signature))
            && self.level >= other.level.min(Level::Convention)
            && (self.id() == other.id() || suffices(&other.applied(), self.faults))
    }

    pub fn is_twin_of(self, other: Self) -> bool {
        (self.rule, self.signature) == (other.rule, other.signature) && self.id() == other.id()
    }

    /// The position of the known cause that this one should be merged into, if there is one.
    pub fn folds_into(self, mut known: impl Iterator<Item = Self> + Clone) -> Option<usize> {
        // A fault that is enough on its own keeps its own finding.
        let stands_alone = self.applied().len() == 1 && !self.faults.contains(&Fault::Eof);
        let simpler = |known: Self| known.explains(self) && (known.faults.is_empty() || !stands_alone);
        // A twin that is only advice comes last, or it would be blamed for what another fault did.
        (known.clone().position(|known| known.id() == self.id() && known.explains(self)))
            .or_else(|| known.clone().position(simpler))
            .or_else(|| known.position(|known| known.is_twin_of(self)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::NO_ORPHANS;
    use Fault::*;

    fn folds(rule: RuleId, seen: &[Fault], known: &[Fault]) -> bool {
        let [seen, known] = [seen, known].map(|faults| faults.iter().copied().collect::<Faults>());
        let identity = |faults| Identity { rule, signature: "same", faults, level: Level::Convention };
        identity(&seen).folds_into([identity(&known)].into_iter()).is_some()
    }

    #[test]
    fn more_faults_fold_into_fewer_but_a_sole_fault_keeps_its_id() {
        assert!(folds(NO_ORPHANS, &[Eof, Sigterm], &[Eof]));
        assert!(folds(NO_ORPHANS, &[Sigterm], &[]));
        assert!(!folds(NO_ORPHANS, &[Sigterm], &[Eof]));
        assert!(!folds(NO_ORPHANS, &[Eof], &[Eof, Sigterm]));
    }

    #[test]
    fn a_failure_that_eof_explains_does_not_raise_the_level_of_advice() {
        let [eof, sigterm, both] = [Faults::from([Eof]), [Sigterm].into(), [Eof, Sigterm].into()];
        let seen = |faults, level| Identity { rule: NO_ORPHANS, signature: "same", faults, level };
        let known = [seen(&sigterm, Level::Advice), seen(&eof, Level::Convention)];
        assert_eq!(seen(&both, Level::Convention).folds_into(known.into_iter()), Some(1));
        assert_eq!(seen(&both, Level::Convention).folds_into(known.into_iter().take(1)), Some(0));
    }

    #[test]
    fn a_trace_cut_short_joins_a_whole_one_that_has_its_faults() {
        let [pipe, sigint] = [Faults::from([BrokenStdout]), [Sigint].into()];
        let crash = |signature, faults| Identity { rule: NO_CRASH, signature, faults, level: Level::Convention };
        let (cut, whole) = (crash(Trace::CUT_SHORT, &pipe), crash("broken pipe", &pipe));
        let other = crash("KeyboardInterrupt", &sigint);
        assert!(cut.simplicity() > whole.simplicity());
        assert_eq!(cut.folds_into([other, whole].into_iter()), Some(1));
        assert_eq!(cut.folds_into([other, Identity { level: Level::Advice, ..whole }].into_iter()), None);
        assert_eq!(whole.folds_into([cut].into_iter()), None);
    }

    #[test]
    fn only_a_crash_after_a_host_death_is_put_down_to_its_streams() {
        assert!(folds(NO_CRASH, &[HostDeath], &[BrokenStdout, Eof]));
        assert!(!folds(NO_ORPHANS, &[HostDeath], &[Eof]));
    }
}
