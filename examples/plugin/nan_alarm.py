"""A plugin as an installable package: `pip install ./examples/plugin`, then train with `--reporting alarm`."""

import math

from reporting import Record, Run


class Alarm:
    """Says when a metric first stops being finite."""

    resume_from = "now"

    def __init__(self, run: Run, metric: str = "loss") -> None:
        self.run = run
        self.metric = metric
        self.finite = True

    def steps(self, records: list[Record]) -> None:
        for record in records:
            value = record.numbers().get(self.metric, 0.0)
            if self.finite and not math.isfinite(value):
                self.finite = False
                self.run.warn(f"{self.metric} is {value} at {record.phase} {record.tick_type} {record.tick}.")
