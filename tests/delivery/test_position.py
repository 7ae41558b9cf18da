"""What a hook is due, decided with no file, clock or hook."""

from hypothesis import given
from hypothesis import strategies as st

from reporting import Record, Rewind
from reporting.delivery.cursor import Cursor
from reporting.delivery.position import Position
from reporting.journal.state import State


def records(first, last):
    return [Record({}, seq, "Train", "STEP", 0.0, seq) for seq in range(first, last + 1)]


def due(position, first, last):
    return [record.seq for record in position.due(records(first, last))]


def test_records_are_due_unless_delivered_or_superseded():
    position = Position(Cursor(seq=3), State(seq=9, superseded=[(5, 6)]))
    assert due(position, 1, 9) == [4, 7, 8, 9]
    position.deliver(7)
    assert due(position, 1, 9) == [8, 9]


def test_a_restart_goes_back_to_what_was_flushed():
    position = Position(Cursor(), State())
    position.deliver(2)
    position.commit(flushed=True)
    position.deliver(4)
    assert (position.restart(None), due(position, 1, 4)) == (2, [3, 4])


def test_a_hook_that_does_not_buffer_needs_no_flush():
    position = Position(Cursor(), State(), buffers=False)
    position.deliver(4)
    assert position.restart(None) == 4


def test_a_failed_flush_skips_what_it_held():
    position = Position(Cursor(seq=1), State())
    position.deliver(4)
    assert position.commit(flushed=False)
    assert (position.cursor.seq, position.cursor.skipped, position.cursor.missing([(4, 4)], 5)) == (4, [(2, 4)], 3)


def test_skipped_records_are_due_again_until_a_retry_is_flushed():
    position = Position(Cursor(seq=6, retry=[(2, 3)]), State(seq=7))
    assert (position.restart(None), due(position, 1, 7)) == (2, [2, 3, 7])
    position.deliver(2)
    assert (due(position, 1, 7), position.cursor.retry) == ([3, 7], [(2, 3)])
    position.commit(flushed=True)
    assert position.cursor.retry == [(3, 3)]


def test_a_hook_that_claims_less_gets_those_records_and_their_notes_again():
    position = Position(Cursor(seq=8, notes=2), State(seq=8, note_count=2))
    assert not position.is_note_due(2, 8)
    assert position.restart(5) == 5
    assert (position.is_note_due(1, 4), position.is_note_due(2, 8)) == (False, True)


def test_a_cursor_with_more_notes_than_the_journal_hides_no_new_note():
    assert Position(Cursor(seq=1, notes=5), State(seq=1, note_count=2)).is_note_due(3, 1)


def test_only_a_hook_that_may_hold_superseded_records_is_told():
    def is_told(seq, **how):
        return Position(Cursor(seq=seq), State(seq=9), **how).supersede(Rewind(4, 6))

    assert [is_told(seq) for seq in (3, 4, 6, 7)] == [False, True, True, False]
    assert is_told(3, may_be_ahead=True)


def test_a_mark_passes_over_records_that_the_journal_lost_but_not_superseded_ones():
    position = Position(Cursor(seq=2), State(seq=9, superseded=[(7, 9)]))
    position.pass_mark(6)
    position.pass_mark(9)
    assert position.delivered_seq == 6


ACTIONS = st.tuples(st.sampled_from(["write", "write", "rewind", "read", "outage", "kill"]), st.integers(1, 12))


@given(st.lists(ACTIONS, max_size=30), st.booleans())
def test_the_hook_ends_with_the_records_that_stand(actions, knows_place):
    """Outages strike after any number of entries, and a kill also loses what the cursor had not saved."""
    journal, standing, held, state = [], [], set(), State()
    position = Position(Cursor(), State())

    def claim():
        return max(held, default=0) if knows_place else None

    def read(most):
        position.restart(claim())
        for entry in journal[:most]:
            if isinstance(entry, Record):
                for record in position.due([entry]):
                    position.offer(record.seq)
                    assert not (knows_place and record.seq in held)
                    held.add(record.seq)
                    position.deliver(record.seq)
            elif position.supersede(entry):
                position.commit(flushed=True)
                held.difference_update(range(entry.first, entry.last + 1))
                position.deliver_rewind(entry, claim())
                position.commit(flushed=True)

    for action, count in actions:
        if action == "write":
            journal += (new := records(state.seq + 1, state.seq + count))
            standing += [record.seq for record in new]
            state.seq += count
        elif action == "rewind" and standing:
            first = standing[-count:][0]
            journal.append(Rewind(first, state.seq))
            standing = standing[:-count]
            state.superseded = [*(pair for pair in state.superseded if pair[0] < first), (first, state.seq)]
        elif action == "read":
            read(None)
            position.commit(flushed=True)
        elif action == "outage":
            read(4 * count)
        elif action == "kill":
            position = Position(Cursor(seq=position.cursor.seq), state.copy(), may_be_ahead=True)
    read(None)
    position.commit(flushed=True)
    assert sorted(held) == standing
    assert position.cursor.missing(state.superseded, state.seq) == 0


def test_a_long_superseded_stretch_is_jumped_unless_the_hook_needs_something_from_it():
    def jump(claimed, **notes):
        position = Position(Cursor(seq=5), State(seq=9000, superseded=[(6, 9000)], **notes))
        position.restart(claimed)
        return position.jump_from(10)

    assert jump(5) == 9000
    assert [jump(None), jump(8), jump(5, note_count=1)] == [None] * 3  # it may be due a rewind, or a note
