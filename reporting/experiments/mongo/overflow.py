"""The events that an experiment's document has no room for, as text in further documents.

They lie in the task's own collection, since the old tool takes any other for a task, and look to it like experiments
without events. A part counts only once the experiment's document names its series and has reached its seq, so writing
parts first and the document last is atomic.
"""

import os
from typing import Any

from pymongo.collection import Collection

from .. import codec
from ..model import Event

_PIECE = 4 << 20


class OverflowDocuments:
    """One `series` of further documents for the experiment `eid`; by default a new series."""

    def __init__(self, collection: Collection[Any], eid: str, series: str | None = None) -> None:
        self._collection = collection
        self._eid = eid
        self.series = series or os.urandom(6).hex()

    def add(self, events: list[Event], dataset: str) -> None:
        text = "".join(f"{codec.dump_event(event)}\n" for event in events)
        disguise = {"config": {"dataset": dataset}, "date": "", "sha1": "", "part_of": self._eid}
        for n, start in enumerate(range(0, len(text), _PIECE)):
            key = f"{self._key(events[0].seq)}/{n:06d}"
            self._collection.insert_one({"_id": key, **disguise, "text": text[start : start + _PIECE]})

    def read(self, until_seq: int) -> list[Event]:
        pieces = self._collection.find({"_id": {"$gte": self._key(0), "$lt": self._key(until_seq + 1)}}).sort("_id")
        return codec.load_events("".join(piece["text"] for piece in pieces).splitlines())

    def drop_after(self, seq: int) -> None:
        """Remove what a write left that never reached the experiment's document."""
        self._collection.delete_many({"_id": {"$gte": self._key(seq + 1), "$lt": f"{self._eid}/{self.series}/~"}})

    def drop_other_series(self) -> None:
        start, own = f"{self._eid}/", f"{self._eid}/{self.series}/"
        others = [{"_id": {"$gte": start, "$lt": own}}, {"_id": {"$gt": f"{own}~", "$lt": f"{start}~"}}]
        self._collection.delete_many({"$or": others})

    def _key(self, seq: int) -> str:
        return f"{self._eid}/{self.series}/{seq:020d}"
