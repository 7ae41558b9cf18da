import itertools

import pytest

from reporting import Reporter, read_run


@pytest.fixture
def stored():
    """Reports a value, and returns it as it is stored."""
    seqs = itertools.count(1)

    def save(value):
        reporter.step({"key": value})
        (record,) = read_run(reporter.run.dir).records(first=next(seqs))
        return record.media["key"]

    with Reporter() as reporter:
        yield save
