"""Keeps the scores in the run's folder, so that they stay true after a resume or a rewind with no scan of the journal.

A line holds the sheets that have changed, as they stood at one seq. Later records are asked for again.
"""

import json
import os

from reporting import Run

from .scores import Scores, Sheet

_FORMAT = 1
_SAVE_EVERY = 2000  # records
_LONGEST_CATCH_UP = 64 * 1024 * 1024  # bytes of the journal
_WIDEST_GAP = 100 * _SAVE_EVERY
_UNKNOWN = -1


class Ledger:
    def __init__(self, run: Run, scores: Scores) -> None:
        self.seq = 0  # of the last record in the scores
        # A replay gets the whole run, and leaves the file to the run's writer.
        self.is_writer = run.info.get("pid") == os.getpid() and run.info.get("status") == "running"
        self._path = run.dir / "console.jsonl"
        self._journal = run.dir / "journal.jsonl"
        self._scores = scores
        self._saved = 0
        self._afresh = False  # whether the next line voids those before it
        self._usable = self.is_writer
        self._request: int | None = None
        if self.is_writer and run.resumed:
            if self._journal_size() - self._load(None) <= _LONGEST_CATCH_UP and self._usable:
                self._request = self.seq
            else:
                self._start_afresh(_UNKNOWN)

    def take_request(self) -> int | None:
        """The seq after which the scores need the records again, once."""
        request, self._request = self._request, None
        return request

    def reach(self, seq: int) -> None:
        self.seq = seq
        if seq >= self._saved + _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        scores = self._scores
        self._saved = self.seq
        if not self._usable or self.seq == _UNKNOWN:
            return
        sheets = [
            [*stream, sheet.tick, sheet.last, sheet.best]
            for stream, sheet in scores.sheets.items()
            if stream in scores.changed
        ]
        try:
            line = {"format": _FORMAT, "seq": self.seq, "size": self._journal_size(), "afresh": self._afresh}
            # As text, so that the line is strict JSON even if a value is NaN.
            data = json.dumps({**line, "sheets": json.dumps(sheets)}).encode() + b"\n"
            with open(self._path, "ab", buffering=0) as file:
                self._usable = file.write(data) == len(data)
        except (OSError, ValueError):  # the lines so far are still true, and a resume goes on from them
            self._usable = False
        scores.changed.clear()
        self._afresh = False

    def rewind(self, first: int) -> None:
        """Go back to before the record `first`."""
        if self._usable:
            self._load(first)
        # The lines are never further apart than this, except around a stretch that went unseen.
        if not self._usable or first - self.seq > _WIDEST_GAP:
            self._start_afresh(first - 1)
        elif self.seq < first - 1:
            self._request = self.seq
        self.save()

    def _start_afresh(self, seq: int) -> None:
        self._scores.clear(whole=False)
        self.seq, self._afresh = seq, True

    def _load(self, before: int | None) -> int:
        """Take the sound lines before a seq and cut off the others. Returns the journal's size at the last one."""
        scores = self._scores
        scores.clear(whole=True)
        self.seq = size = kept = 0
        self._afresh = False
        try:
            with open(self._path, "a+b") as file:
                file.seek(0)
                for text in file:
                    try:
                        line = json.loads(text)
                        if line["format"] != _FORMAT or text[-1:] != b"\n" or (before and line["seq"] >= before):
                            break
                        sheets = {
                            (phase, kind): Sheet(last, {name: (value, at) for name, (value, at) in best.items()}, tick)
                            for phase, kind, tick, last, best in json.loads(line["sheets"])
                        }
                        self.seq, size, afresh = int(line["seq"]), int(line["size"]), line["afresh"]
                    except (ValueError, LookupError, TypeError, AttributeError):
                        break
                    if afresh:
                        scores.clear(whole=False)
                    scores.sheets.update(sheets)
                    kept += len(text)
                file.truncate(kept)
        except OSError:
            self._usable = False
        self._saved = self.seq
        return size

    def _journal_size(self) -> int:
        try:
            return self._journal.stat().st_size
        except OSError:
            return 0
