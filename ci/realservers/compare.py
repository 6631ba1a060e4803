"""Decides whether an outcome is the one that its row expects."""

from .check import Outcome
from .table import Row

PASSED, FAILED, COULD_NOT_JUDGE = 0, 1, 3
# What any server gets that holds a lock, saves late and has no watchdog.
USUAL_ADVICE = frozenset({"second-copy:coexists", "sigkill:keeps-state", "host-death:parent-watch"})


def differences(row: Row, outcome: Outcome) -> list[str]:
    """Each way in which the outcome departs from the row; empty if they agree."""
    found = [f"missing {name}" for name in sorted(set(row.required) - outcome.failing)]
    found += [f"unexpected {name}" for name in sorted(outcome.failing - {*row.required, *row.races})]
    if row.hardened:
        found += [f"unexpected advice {name}" for name in sorted(outcome.advice - USUAL_ADVICE - {*row.advice})]
    if row.cannot_start:
        status = COULD_NOT_JUDGE
        if row.cannot_start not in (outcome.error or ""):
            found.append(f"no start-up error that mentions {row.cannot_start}")
    else:
        status = FAILED if outcome.failing else COULD_NOT_JUDGE if outcome.inconclusive else PASSED
        # A race need not come back when it is tried again, and then its rule is inconclusive.
        racing = {name.partition(":")[2] for name in outcome.unconfirmed & {*row.races}}
        found += [f"inconclusive {rule}" for rule in sorted(outcome.inconclusive - racing)]
        if outcome.error:
            found.append("could not be judged")
    if outcome.status != status:
        found.append(f"status {outcome.status}, not {status}")
    return found
