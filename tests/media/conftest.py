import time

import pytest

from reporting import MediaFile
from reporting.media.store import MediaStore


@pytest.fixture
def stored(tmp_path):
    """Stores a value, and returns it as a hook would get it."""
    store = MediaStore(lambda: tmp_path)

    def save(value):
        assert value.problem is None
        return MediaFile.from_dict(store.save({"key": value})["key"], tmp_path)

    yield save
    store.close(time.monotonic() + 60)
