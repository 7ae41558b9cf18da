"""Which item each media window shows: the latest, or after a rewind the one before."""

from pathlib import Path
from typing import Any, NamedTuple

from reporting import MediaFile, Record

_MOST_EARLIER = 32


class ShownItem(NamedTuple):
    """An item, with its record's seq and its place in words, such as "STEP 120"."""

    seq: int
    label: str
    item: MediaFile


class LatestMedia:
    """Of earlier items it keeps only a few seqs. After a rewind, the journal is read again from one of those."""

    def __init__(self) -> None:
        self.latest: dict[str, ShownItem | None] = {}  # by the window's title; None if a rewind has emptied it
        self._seqs: dict[str, list[int]] = {}

    def add(self, prefix: str, record: Record) -> None:
        for key, item in record.media.items():
            seqs = self._seqs.setdefault(prefix + key, [])
            if not seqs or record.seq > seqs[-1]:
                self.latest[prefix + key] = ShownItem(record.seq, f"{record.tick_type} {record.tick}", item)
                seqs.append(record.seq)
                if len(seqs) > _MOST_EARLIER:
                    del seqs[1 : _MOST_EARLIER // 2 : 2]

    def drop_from(self, first: int) -> int:
        """Forget the items from seq `first` on, and return the seq from which records must come again."""
        again = first
        for title, seqs in self._seqs.items():
            shown = self.latest[title]
            if shown is None or shown.seq >= first:
                self.latest[title] = None
                seqs[:] = [seq for seq in seqs if seq < first]
                if seqs:
                    again = min(again, seqs.pop())
        return again

    def to_dict(self) -> dict[str, Any]:
        return {
            title: {"seqs": self._seqs[title], "latest": shown and [shown.seq, shown.label, shown.item.to_dict()]}
            for title, shown in self.latest.items()
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], run_dir: Path) -> "LatestMedia":
        media = cls()
        for title, window in saved.items():
            media._seqs[title], media.latest[title] = [int(seq) for seq in window["seqs"]], None
            if window["latest"]:
                seq, label, item = window["latest"]
                media.latest[title] = ShownItem(int(seq), str(label), MediaFile.from_dict(item, run_dir))
        return media
