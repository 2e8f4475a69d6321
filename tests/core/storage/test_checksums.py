import random

import duckdb
import polars as pl
import pytest

from dawnchorus.core.errors import DamagedFileError
from dawnchorus.core.storage.checksums import PLACEHOLDER, is_intact
from dawnchorus.core.storage.duckdb_engine import write_query
from dawnchorus.core.storage.tables import read_table, write_table

TABLE = pl.DataFrame({"text": [PLACEHOLDER, "b"], "value": [1.5, 2.5]})


def write_with_duckdb(path, table):
    with duckdb.connect() as connection:
        connection.register("source", table.to_arrow())
        write_query(connection, "FROM source", path)


@pytest.mark.parametrize("write_file", [write_table, write_with_duckdb])
def test_no_truncation_or_flipped_bit_changes_what_is_read(tmp_path, write_file):
    write_file(path := tmp_path / "a.parquet", TABLE)
    assert read_table(path).equals(TABLE)
    content, rng = path.read_bytes(), random.Random(0)
    for index in range(len(content)):
        flipped = bytearray(content)
        flipped[index] ^= 1 << rng.randrange(8)
        for damaged in (content[:index], flipped):
            path.write_bytes(damaged)
            assert not is_intact(path) or read_table(path).equals(TABLE), index


def test_a_file_without_a_checksum_is_verified_by_decoding_it(tmp_path):
    TABLE.drop("text").write_parquet(path := tmp_path / "a.parquet")
    assert is_intact(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DamagedFileError, match=r"a\.parquet is missing or damaged"):
        read_table(path)


def test_a_flipped_bit_in_any_byte_of_a_table_is_detected(tmp_path):
    """That includes the checksum's marker, without which the file resembles one of survey format 1."""
    write_table(path := tmp_path / "table.parquet", pl.DataFrame({"count": [1, 2]}))
    content, undetected = path.read_bytes(), []
    assert is_intact(path)
    for index, value in enumerate(content):
        path.write_bytes(content[:index] + bytes([value ^ 1]) + content[index + 1 :])
        if is_intact(path):
            undetected.append(index)
    assert undetected == []
