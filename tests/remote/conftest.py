import pytest

from schemas.small_datasets import write_many


@pytest.fixture
def root(tmp_path):
    return write_many(tmp_path / "set")


@pytest.fixture(autouse=True)
def short_pauses_and_chunks(monkeypatch):
    monkeypatch.setattr("primschema.storage.remote.RETRY_PAUSES_SECONDS", (0.001,) * 4)
    monkeypatch.setattr("primschema.storage.remote.CHUNK_BYTES", 4096)
