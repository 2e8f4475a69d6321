"""ResultStore: a unit of work is finished exactly when its file exists."""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

from dawnchorus.core.storage.results import ResultStore


@pytest.fixture
def store(tmp_path):
    return ResultStore(tmp_path / "results [1]")


def write_value(store, name, value=1):
    store.write_result(name, pl.DataFrame({"value": [value]}))


def read_values(store, names):
    return [table.item() for table in store.read_results(names)]


def test_a_missing_directory_is_an_empty_store(store):
    assert store.list_names() == set()
    assert not store.is_finished("a.parquet")
    assert store.read_results(["a.parquet"]) == []


def test_names_are_relative_posix_paths_without_hidden_files(store):
    write_value(store, "a.parquet")
    write_value(store, "site/month/b.parquet")
    (store.directory / "._a.parquet").write_bytes(b"macOS metadata")
    assert store.list_names() == {"a.parquet", "site/month/b.parquet"}
    assert store.is_finished("a.parquet", "site/month/b.parquet")
    assert not store.is_finished("a.parquet", "c.parquet")


def test_a_finished_result_is_not_overwritten(store):
    write_value(store, "a.parquet", 1)
    write_value(store, "a.parquet", 2)
    assert read_values(store, ["a.parquet"]) == [1]


def test_the_schema_selects_and_casts_columns(store):
    store.write_result("a.parquet", pl.DataFrame({"extra": ["x"], "value": [1]}), pa.schema({"value": pa.int8()}))
    assert store.read_results(["a.parquet"])[0].schema == {"value": pl.Int8}


def test_an_interrupted_write_is_not_finished(store, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_value(store, "a.parquet")
    assert store.list_names() == set()


def test_results_are_read_in_name_order_without_temporary_or_removed_files(store):
    for value, name in enumerate(["c.parquet", "b.parquet", "a.parquet"]):
        write_value(store, name, value)
    (store.directory / "d.parquet.0123abcd.partial").write_bytes(b"truncated")
    names = store.list_names()
    store.remove_results(["b.parquet", "missing.parquet"])
    assert read_values(store, names) == [2, 0]
