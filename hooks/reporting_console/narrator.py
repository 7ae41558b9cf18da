"""Follows the run's story: which passes are open, what is due a summary, and what the scores hold."""

from itertools import groupby
from operator import attrgetter
from typing import Any

from reporting import Progress, Record, Rewind, Run
from reporting.display import format_tick

from .frame import Frame
from .ledger import Ledger
from .passes import Pass, Tally
from .reviewer import Reviewer
from .scores import Scores, Stream
from .screens import Screen
from .summaries import facts, report
from .voice import Voice

_MOST_NOTES = 1000


class Narrator:
    def __init__(self, run: Run, screen: Screen, line_a_report: bool) -> None:
        self.line_a_report = line_a_report
        self.passes: dict[tuple[str, float], Pass] = {}  # by phase and start, the outermost first
        self._screen = screen
        self._scores = Scores(run.goal)
        self.ledger = Ledger(run, self._scores)
        resuming = run.resumed and self.ledger.is_writer
        self._voice = Voice(run, screen, resuming)
        self._reviewer = Reviewer(screen.look, self._voice, self._scores)
        self._tallies: dict[str, Tally] = {}
        self._frames: dict[str, Frame] = {}
        self._epoch_ended: dict[str, float] = {}  # when each phase's last EPOCH record was made
        self._notes: set[str] = set()
        # Records that the ledger asks for again count in the scores, and are not shown twice.
        self._told = 0
        self._new_from: float = run.info["started"] if resuming else 0.0

    def records(self, records: list[Record]) -> None:
        for stream, group in groupby(records, attrgetter("phase", "tick_type")):
            batch = list(group)
            if batch[0].seq <= self._told or batch[0].time < self._new_from:
                old = [record for record in batch if record.seq <= self._told or record.time < self._new_from]
                self._scores.add(stream, old)
                self.ledger.reach(old[-1].seq)
                batch = batch[len(old) :]
            if batch:
                self._told, self._new_from = batch[-1].seq, 0.0
                self._tell(stream, batch)

    def progress(self, progress: Progress) -> None:
        phase, key = progress.phase, (progress.phase, progress.started)
        if progress.epoch is not None and progress.started < self._epoch_ended.get(phase, 0) and key not in self.passes:
            return  # on a thread, a pass's record can overtake its progress
        if key not in self.passes:
            self._reviewer.settle()
            self._voice.enter_epoch(phase, progress.epoch, progress.epochs)
            self._voice.begin()
            self._forget(phase)
            self.passes[key] = Pass(progress)
        self.passes[key].see(progress)
        if progress.stage == "end":
            self._forget(phase)
            if self._reviewer.end_pass(self.passes.pop(key)):
                self.ledger.save()

    def note(self, values: dict[str, Any]) -> None:
        if (key := repr(values)) not in self._notes:  # notes come again with the records that the ledger asks for
            if len(self._notes) >= _MOST_NOTES:
                self._notes.clear()
            self._notes.add(key)
            self._voice.say([self._screen.look.cell(("Note", "accent"))], facts(self._screen.look, values))

    def rewind(self, rewind: Rewind) -> None:
        self._reviewer.settle()
        self.ledger.rewind(rewind.first)
        self._tallies.clear()
        self._voice.epoch = None
        place = format_tick("STEP", rewind.tick) if rewind.tick is not None else format_tick("EPOCH", rewind.epoch or 0)
        self._voice.say([self._screen.look.cell(("Rewound", "accent"), (f" to {place}", ""))], [])

    def show(self, quiet: float) -> bool:
        """Draw what is under way, or write it as a line, after `quiet` seconds with no news. False if nothing is."""
        screen = self._screen
        width, height = screen.size()
        lines, tallies = [], dict(self._tallies)
        for (phase, _), current in self.passes.items():
            place = self._voice.place(phase, current.now.epoch)
            lines += self._frame(phase).of_pass(current, place, tallies.pop(phase, None), width)
        for phase, tally in tallies.items():
            lines += self._frame(phase).of_tally(phase, tally, width)
        if screen.period:
            screen.draw(lines[: max(0, height - 2)])
        elif quiet and self._voice.has_spoken:
            screen.say([f"No report for {screen.look.duration(quiet)}"])
        elif lines:
            screen.say(lines, None if self.passes else max(tally.last.time for tally in tallies.values()))
        return bool(lines)

    def done(self, status: str) -> None:
        self._reviewer.settle()
        for current in self.passes.values():
            self._reviewer.end_pass(current)
        if self._voice.has_spoken:
            self.ledger.save()
            for phase, tally in () if self.line_a_report else self._tallies.items():
                lines = Frame(self._screen.look, False).of_tally(phase, tally, self._screen.size()[0])
                self._screen.say(lines, tally.last.time)
            self._voice.conclude(status, self._scores)

    def _tell(self, stream: Stream, records: list[Record]) -> None:
        phase, tick_type = stream
        if tick_type == "BATCH" or (tick_type == "STEP" and phase not in ("Valid", "Test")):
            self._reviewer.settle()
            return self._count(stream, records)
        for record in records:
            if tick_type != "EPOCH" and not self._reviewer.admits(record):
                self._count(stream, [record])
                continue
            if tick_type == "EPOCH":
                self._epoch_ended[phase] = record.time
                for key in [key for key, it in self.passes.items() if (key[0], it.now.epoch) == (phase, record.tick)]:
                    if self.passes[key].now.started < record.time:
                        del self.passes[key]
            self._reviewer.review(record)
            self._forget(phase)
            for tally in self._tallies.values():
                tally.pace.forget()  # the time of an evaluation is not that of a step
            self.ledger.seq = record.seq
            self.ledger.save()
        return None

    def _count(self, stream: Stream, records: list[Record]) -> None:
        columns = self._scores.add(stream, records)
        self.ledger.reach(records[-1].seq)
        if stream[0] not in self._tallies:
            self._voice.begin(records[0].time)
            self._tallies[stream[0]] = Tally(records[0])
        self._tallies[stream[0]].add(columns, records[-1])
        for record in records if self.line_a_report else ():
            self._voice.say(*report(self._screen.look, record), record.time)

    def _frame(self, phase: str) -> Frame:
        if phase not in self._frames:
            self._frames[phase] = Frame(self._screen.look, live=bool(self._screen.period))
        return self._frames[phase]

    def _forget(self, phase: str) -> None:
        self._tallies.pop(phase, None)
        self._frames.pop(phase, None)
