"""Gives each epoch or evaluation one summary, whether it comes as a meter's pass, as a record, or as both."""

from typing import Any

from reporting import Record

from .frame import speed, title
from .look import Cell, Look
from .passes import Pass, split_rates
from .scores import Scores
from .summaries import facts, judged, pass_head, place_of
from .voice import Voice

_BURST = 20
_ONE_MORE_EVERY = 5.0  # seconds


class Reviewer:
    def __init__(self, look: Look, voice: Voice, scores: Scores) -> None:
        self._look = look
        self._voice = voice
        self._scores = scores
        self._awaiting: Pass | None = None  # it has ended, and its record should come next
        self._just_shown: tuple[str, dict[str, Any]] = ("", {})
        self._allowance, self._allowed_at = float(_BURST), 0.0

    def admits(self, record: Record) -> bool:
        """Whether a record that is no EPOCH gets a summary. Those that come for every batch would be a flood."""
        earned = max(0.0, record.time - self._allowed_at) / _ONE_MORE_EVERY
        self._allowance, self._allowed_at = min(_BURST, self._allowance + earned), record.time
        if self._allowance < 1 and self._awaiting is None:
            return False
        self._allowance = max(0.0, self._allowance - 1)
        return True

    def end_pass(self, ended: Pass) -> bool:
        """Returns whether the scores have changed."""
        self.settle()
        now, metrics = ended.now, ended.metrics()
        # A trainer's pass has neither means nor rates at its end: its figures come in a record.
        is_meter = bool(metrics and (now.means or now.rates or not now.count))
        if now.completed and (now.epoch is not None or not is_meter):
            self._awaiting = ended
        elif now.completed and now.phase != "Train":
            stream = (now.phase, "")
            self._voice.say(self._head(ended), judged(self._look, self._scores, stream, metrics))
            self._scores.add(stream, [Record(metrics, self._scores.sheet(stream).tick + 1, *stream, now.started, 0)])
            self._just_shown = (now.phase, metrics)
            return True
        else:
            self._say_unjudged(ended)
        return False

    def review(self, record: Record) -> None:
        look, stream = self._look, (record.phase, record.tick_type)
        ended = self._awaiting if self._awaiting and self._awaiting.now.phase == record.phase else None
        shown = self._just_shown[1] if self._just_shown[0] == record.phase else {}
        if ended:
            self._awaiting = None
        self.settle()
        metrics, rates = split_rates(record.metrics)
        # A program may report what its meter has just shown.
        metrics = {name: value for name, value in metrics.items() if name not in shown or shown[name] != value}
        if metrics or not shown:
            if record.tick_type == "EPOCH":
                self._voice.enter_epoch(record.phase, record.tick, None, record.time)
                place = self._voice.place(record.phase, record.tick)
            else:
                place = None if record.tick_type == "EXPORT" else place_of(look, record.tick_type, record.tick)
            seconds = metrics.pop("epoch_time") if type(metrics.get("epoch_time")) is float else None
            if ended:
                head = pass_head(look, ended, place)
            else:
                took = [] if seconds is None else [look.cell(("in ", "faint"), (look.duration(seconds), ""))]
                head = [title(look, record.phase, None, place), *took, *speed(look, None, rates)]
            self._voice.say(head, judged(look, self._scores, stream, metrics), record.time)
        self._scores.add(stream, [record])

    def settle(self) -> None:
        """Something else has happened, so the last pass's record is not coming."""
        ended, self._awaiting, self._just_shown = self._awaiting, None, ("", {})
        if ended:
            self._say_unjudged(ended)

    def _say_unjudged(self, ended: Pass) -> None:
        means = ended.now.means
        labelled = {f"mean {name}" if name in means else name: value for name, value in ended.metrics().items()}
        self._voice.say(self._head(ended), facts(self._look, labelled))

    def _head(self, ended: Pass) -> list[Cell]:
        return pass_head(self._look, ended, self._voice.place(ended.now.phase, ended.now.epoch))
