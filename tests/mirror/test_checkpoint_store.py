"""xpctl's checkpoint store at a URL."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

from reporting import Reporter, ReportingError
from reporting.experiments import archive_checkpoint
from support.commands import xpctl_command


def xpctl(*words):
    result = CliRunner().invoke(xpctl_command, ["--db", "x.db", *words])
    assert result.exit_code == 0, result.output
    return result.output


def finish(store, **arguments):
    options = {"db": "x.db", "save_model": True, "checkpoint": "model.pt", "checkpoint_store": store}
    with Reporter("xpctl", options={"xpctl": options}, name="job", **arguments) as reporter:
        reporter.step({"acc": 0.5}, 0, "Test")
    return reporter.run


def test_the_model_is_archived_once_and_deleted_only_from_a_store_that_is_named(bucket):
    Path("model.pt").write_bytes(b"weights")
    finish(bucket.url)
    run = finish(bucket.url, resume=True)
    location = f"{bucket.url}/{run.info['sha1']}/1.zip"
    assert xpctl("getmodelloc", "default", run.id).strip() == location
    assert zipfile.ZipFile(io.BytesIO(bucket.fs.cat(location))).read("model.pt") == b"weights"

    second = xpctl("putmodel", "default", run.id, "model.pt", "--cstore", bucket.url).splitlines()[0]
    assert second == location.replace("1.zip", "2.zip")
    assert f"Deleted its model {second}" in xpctl("delete", "default", run.id, "--cstore", bucket.url)
    run = finish(bucket.url, base_dir="other")
    assert "stays" in xpctl("delete", "default", run.id)
    assert [name.rpartition("/")[2] for name in bucket.objects() if name.endswith(".zip")] == ["1.zip", "3.zip"]


def test_jobs_that_archive_at_once_get_numbers_of_their_own(bucket):
    def archive(number):
        Path(f"{number}.pt").write_text(str(number))
        return archive_checkpoint(runs[number], Path(f"{number}.pt"), bucket.url)

    runs = []
    for _ in range(4):
        with Reporter() as reporter:
            runs.append(reporter.run)
    with ThreadPoolExecutor(4) as pool:
        locations = list(pool.map(archive, range(4)))
    names = [zipfile.ZipFile(io.BytesIO(bucket.fs.cat(location))).namelist() for location in locations]
    assert names == [[f"{number}.pt"] for number in range(4)]


def test_a_wrong_url_raises_before_training():
    pytest.importorskip("fsspec")
    with pytest.raises(ReportingError, match="nowhere://models is not a URL that fsspec can open"):
        finish("nowhere://models")
