"""A SummaryWriter writes its own events to the run's folder, and lists their metrics in a file there."""

import json
from contextlib import suppress
from typing import Any

from reporting import Record, Run


class WriterTags:
    """The metrics of `run` that TensorBoard has already, under a SummaryWriter's tags."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._written: set[tuple[str, str, str]] = set()
        self._read_to = 0

    def without_written(self, records: list[Record]) -> list[Record]:
        with suppress(OSError), self._run.open("tensorboard_tags.jsonl") as file:
            file.seek(self._read_to)
            for line in file:
                with suppress(ValueError, TypeError):
                    phase, name, _ = json.loads(line)
                    self._written.add((phase, "STEP", name))
            self._read_to = file.tell()
        return [self._rest_of(record) for record in records] if self._written else records

    def _rest_of(self, record: Record) -> Record:
        stream = (record.phase, record.tick_type)

        def rest(values: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in values.items() if (*stream, name) not in self._written}

        return Record(
            rest(record.metrics),
            record.tick,
            *stream,
            record.time,
            record.seq,
            None,
            rest(record.media),
            record.ranks_covered,
        )
