"""What a hook is due after outages, kills, rewinds and attempts that it had no part in."""

import itertools
import os
import random
from pathlib import Path

import pytest

from reporting import Reporter, read_run
from reporting.testing import RecordingHook
from support import cli, run, script


def attempt(*hooks, steps=0):
    reporter = Reporter(hooks, name="a", resume=True, options={"log": {"enabled": False}})
    for _ in range(steps):
        reporter.step({"loss": 1.0})
    return reporter


def seqs(records):
    return [record.seq for record in records]


class KnowsItsPlace(RecordingHook):
    def last_seq(self):
        return self.records[-1].seq if self.records else 0


def test_a_hook_without_flush_gets_no_repeat_after_an_outage():
    got, outages = [], [ConnectionError]

    class Direct:
        def step(self, metrics, tick):
            if tick == 3 and outages:
                raise outages.pop()
            got.append(tick)

    attempt(steps=4).done()
    assert attempt(Direct).done() and got == [1, 2, 3, 4]


def test_a_failed_flush_skips_what_it_held(caplog):
    class Spills(RecordingHook):
        def flush(self):
            assert seqs(self.records) != [2, 3, 4]

    attempt(Spills(), steps=1).done()
    attempt(steps=3).done()
    reporter = attempt(hook := Spills())
    assert not reporter.flush()
    reporter.step({})
    assert not reporter.done() and seqs(hook.records) == [2, 3, 4, 5]
    assert "spills missed 3 records" in caplog.messages[-1]


def test_skipped_records_are_sent_once_although_an_outage_cuts_their_replay_in_two():
    plugin = """
        import os
        buffer, outages = [], [ConnectionError]
        def step(metrics, tick):
            assert os.path.exists("mended")
            buffer.append(tick)
        def flush():
            ticks, buffer[:] = buffer[:], []
            if 20 in ticks and outages:
                raise outages.pop()
            print(*ticks)
    """
    script(plugin, "reporting_z.py")
    job = script("import reporting\nr = reporting.Reporter(['z'], name='a')\nfor _ in range(20): r.step({})")
    assert "z missed 20 records" in run(job).stderr
    Path("mended").touch()
    for ticks in (range(1, 21), []):
        result = cli("replay", "a", "--reporting", "z")
        assert (result.returncode, result.stdout.split()) == (0, [*map(str, ticks)])


def test_a_hook_that_claims_less_gets_those_records_and_their_notes_again():
    with attempt(hook := KnowsItsPlace()) as reporter:
        for tick in range(1, 9):
            reporter.step({})
            if tick % 4 == 0:
                reporter.note(at=tick)
    del hook.records[5:], hook.notes[1:]
    assert attempt(hook).done()
    assert (seqs(hook.records), hook.notes) == ([*range(1, 9)], [{"at": 4}, {"at": 8}])


@pytest.mark.parametrize(("held", "told"), [(3, []), (4, [(4, 6)]), (6, [(4, 6)])])
def test_only_a_hook_that_may_hold_superseded_records_is_told_and_only_once(held, told):
    attempt(hook := RecordingHook(), steps=held).done("interrupted")
    with attempt(steps=6 - held) as reporter:
        reporter.rewind(3)
        reporter.step({})
    assert attempt(hook).done() and attempt(hook).done()
    assert seqs(hook.records) == [*range(1, held + 1), 7]
    assert [(rewind.first, rewind.last) for rewind in hook.rewinds] == told


def test_records_that_the_journal_lost_are_not_missed():
    with attempt(RecordingHook(), steps=2) as reporter:
        size = os.path.getsize("runs/a/journal.jsonl")
        for _ in range(4):
            reporter.step({})
    os.truncate("runs/a/journal.jsonl", size)
    assert attempt(hook := KnowsItsPlace()).done() and seqs(hook.records) == [1, 2]


@pytest.mark.parametrize(("kind", "held"), [(KnowsItsPlace, 5), (KnowsItsPlace, 8), (RecordingHook, 8)])
@pytest.mark.parametrize("notes", [[], [{"size": 1}]])
def test_a_long_superseded_stretch_hides_no_note_and_no_rewind(kind, held, notes):
    attempt(hook := kind(), steps=held).done("interrupted")
    with attempt(steps=1500) as reporter:
        for facts in notes:
            reporter.note(**facts)
        for _ in range(1500):
            reporter.step({})
        reporter.rewind(5)
    assert attempt(hook).done()
    assert (seqs(hook.records), hook.notes, len(hook.rewinds)) == ([*range(1, held + 1)], notes, held > 5)


@pytest.mark.parametrize(("kind", "cursor"), [(KnowsItsPlace, 8), (RecordingHook, 5)])
def test_a_rewind_within_a_long_superseded_stretch_reaches_the_hook_that_holds_its_records(kind, cursor):
    attempt(hook := kind(), steps=8).done("interrupted")
    Path(f"runs/a/cursors/{kind.__name__.lower()}.json").write_text(f'{{"format": 1, "seq": {cursor}}}')  # as by a kill
    with attempt() as reporter:
        reporter.rewind(5)
        for _ in range(3000):
            reporter.step({})
        reporter.rewind(5)
    assert attempt(hook).done()
    assert (hook.rewinds[0].first, hook.rewinds[0].last) == (6, 8)


@pytest.mark.parametrize("knows_place", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_hook_ends_with_the_records_that_stand(seed, knows_place):
    """Outages strike at any record or rewind, and a kill leaves the cursor behind the hook."""
    chance, calls, held, tick = random.Random(seed), itertools.count(), set(), 0
    strikes = chance.sample(range(60), 2)

    class Remote:
        def steps(self, records):
            for record in records:
                self.reach()
                assert not (knows_place and record.seq in held)
                held.add(record.seq)

        def rewind(self, rewind):
            self.reach()
            held.difference_update(range(rewind.first, rewind.last + 1))

        def flush(self): ...

        def reach(self):
            if next(calls) in strikes:
                raise ConnectionError

    if knows_place:
        Remote.last_seq = lambda self: max(held, default=0)
    cursor = Path("runs/a/cursors/remote.json")
    for ending in chance.choices(["done", "kill", "without the hook"], k=5):
        reporter = attempt() if ending == "without the hook" else attempt(Remote)
        assert reporter.flush()
        saved = cursor.read_bytes() if ending == "kill" else None
        for action in chance.choices(["write", "write", "rewind", "read"], k=6):
            if action == "write":
                for _ in range(chance.randint(1, 12)):
                    reporter.step({}, tick := tick + 1)
            elif action == "rewind":
                reporter.rewind(tick := max(0, tick - chance.randint(1, 12)))
            else:
                assert reporter.flush()
        assert reporter.done("interrupted")
        if saved:
            cursor.write_bytes(saved)
    assert attempt(Remote).done()
    assert sorted(held) == seqs(read_run("runs/a").records())
