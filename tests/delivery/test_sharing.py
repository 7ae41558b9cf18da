from reporting import Reporter
from reporting.journal.reader import JournalFile, Reader


def records(reader):
    return [record for entry in reader.to_end() if isinstance(entry, list) for record in entry]


def test_about_a_megabyte_is_kept_for_a_reader_that_lags_and_it_still_gets_all(tmp_path):
    with Reporter(name="run") as reporter:
        for _ in range(5000):
            reporter.step({"x" * 900: 1.0})  # a line of about a kilobyte
    source = JournalFile(tmp_path / "runs/run/journal.jsonl")
    source.parse_cache.readers = 2
    ahead = records(Reader(source, sharing=True))
    kept = sum(left[0][0] for left in source.parse_cache._left.values())
    behind = records(Reader(source, sharing=True))
    source.close()
    assert 0.8e6 < kept < 1.1e6
    assert len(ahead) == 5000 and behind == ahead
