"""The comparison must be able to fail in each way that it claims to."""

import unittest
from dataclasses import replace

from realservers import table
from realservers.check import Outcome
from realservers.compare import differences

HANG, CRASH, LOSS = "eof:exit-on-eof", "sigint:no-crash", "eof:answers-before-eof"
ROW = table.Row("row", "package", ["server"], required=[HANG], races=[LOSS])
BROKEN = table.Row("row", "package", ["server"], cannot_start="ImportError")


def outcome(status: int, *failing: str, error: str | None = None) -> Outcome:
    return Outcome(status, frozenset(failing), frozenset(), error, "")


class Differences(unittest.TestCase):
    def test_a_race_may_show_or_not(self) -> None:
        self.assertEqual(differences(ROW, outcome(1, HANG)), [])
        self.assertEqual(differences(ROW, outcome(1, HANG, LOSS)), [])

    def test_missing_and_unexpected_findings_are_named(self) -> None:
        self.assertEqual(differences(ROW, outcome(1, CRASH)), [f"missing {HANG}", f"unexpected {CRASH}"])

    def test_a_hardened_server_may_earn_no_new_advice(self) -> None:
        advised = replace(outcome(0), advice=frozenset({"sigkill:keeps-state", "sigint:exit-code", LOSS}))
        row = table.Row("row", "package", ["server"], hardened=True, advice=[LOSS])
        self.assertEqual(differences(row, advised), ["unexpected advice sigint:exit-code"])

    def test_the_status_must_fit_the_findings(self) -> None:
        self.assertEqual(differences(ROW, outcome(0, HANG)), ["status 0, not 1"])

    def test_a_failure_does_not_hide_an_inconclusive_rule(self) -> None:
        unsure = replace(outcome(1, HANG), inconclusive=frozenset({"no-orphans"}))
        self.assertEqual(differences(ROW, unsure), ["inconclusive no-orphans"])

    def test_only_a_listed_race_may_stay_unconfirmed(self) -> None:
        unsure = replace(outcome(1, HANG), inconclusive=frozenset({"answers-before-eof"}))
        self.assertEqual(differences(ROW, replace(unsure, unconfirmed=frozenset({LOSS}))), [])
        other = replace(unsure, unconfirmed=frozenset({"sigint:answers-before-eof"}))
        self.assertEqual(differences(ROW, other), ["inconclusive answers-before-eof"])

    def test_a_server_must_fail_to_start_for_the_stated_reason(self) -> None:
        self.assertEqual(differences(BROKEN, outcome(3, error="ImportError: x")), [])
        self.assertEqual(
            differences(BROKEN, outcome(3, error="no such file")), ["no start-up error that mentions ImportError"]
        )
