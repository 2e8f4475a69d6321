"""Localization in a whole survey of a real array of nine recorders."""

import shutil

import numpy as np
import polars as pl
from support.surveys import build_survey

from dawnchorus.core.storage.database import connect_database

ALBERTA = {"site": "Alberta", "latitude": 53.54, "longitude": -112.94, "utc_offset": "-06:00"}


def query_survey(survey, sql):
    with connect_database(survey) as database:
        return database.sql(sql).pl()


def test_positions_can_be_entered_and_corrected_without_audio(shared_data, tmp_path):
    card, unmounted, root = tmp_path / "card", tmp_path / "unmounted", tmp_path / "survey"
    shutil.copytree(shared_data / "array-nine", card)
    build_survey(root, card, **ALBERTA)
    sheet = pl.read_csv(root / "recorders.csv", infer_schema=False).drop("x_m", "y_m", "z_m")
    coordinates = pl.read_csv(card / "coordinates.csv").select(recorder="Station", x_m="Easting", y_m="Northing")
    card.rename(unmounted)

    def locate_calls(positions):
        sheet.join(positions, on="recorder").write_csv(root / "recorders.csv")
        return query_survey(build_survey(root), "SELECT x_m, y_m FROM vocalizations ORDER BY vocalization_id")

    local = locate_calls(coordinates.with_columns(pl.col("x_m") - 371_000))
    assert local["x_m"].count() >= 6
    utm = locate_calls(coordinates)
    assert (utm["x_m"] - 371_000).round(1).equals(local["x_m"]) and utm["y_m"].equals(local["y_m"])


def test_delays_are_measured_when_audio_returns_and_positions_persist(shared_data, tmp_path):
    card, unmounted, root = tmp_path / "card", tmp_path / "unmounted", tmp_path / "survey"
    shutil.copytree(shared_data / "array-nine", card)
    coordinates = pl.read_csv(card / "coordinates.csv").select(recorder="Station", x_m="Easting", y_m="Northing")
    root.mkdir()
    coordinates.select("recorder", synchronized=pl.lit("no")).write_csv(root / "recorders.csv")
    build_survey(root, card, **ALBERTA)  # with no positions and no shared clock, nothing is measured
    sheet = pl.read_csv(root / "recorders.csv", infer_schema=False).drop("x_m", "y_m", "synchronized", strict=False)
    sheet.join(coordinates, on="recorder").write_csv(root / "recorders.csv")

    def count_located():
        return query_survey(build_survey(root), "SELECT count(x_m) FROM vocalizations").item()

    card.rename(unmounted)
    assert count_located() == 0
    unmounted.rename(card)
    assert (expected_count := count_located()) >= 6
    state = query_survey(build_survey(root), "FROM survey_state")
    card.rename(unmounted)
    assert count_located() == expected_count
    assert query_survey(build_survey(root), "FROM survey_state").equals(state)


def test_a_real_vireo_on_nine_recorders_counts_once_and_is_located(shared_data, tmp_path):
    nine = shared_data / "array-nine"
    coordinates = pl.read_csv(nine / "coordinates.csv")
    coordinates.select(recorder="Station", x_m="Easting", y_m="Northing", z_m="Elevation").write_csv(
        tmp_path / "recorders.csv"
    )
    survey = build_survey(tmp_path, nine, **ALBERTA)
    vireo = query_survey(
        survey,
        "SELECT v.*, e.start_s FROM vocalizations v JOIN events e USING (event_id) "
        "WHERE scientific_name = 'Vireo olivaceus' AND e.low_hz < 6000",  # higher events are other species' calls
    )
    assert 6 <= len(vireo) <= 10
    for phrase in pl.read_csv(nine / "located.csv").filter(Species="REVI").iter_rows(named=True):
        matches = vireo.filter(pl.col("start_s").is_between(phrase["From"] - 0.2, phrase["From"] + 0.7)).drop_nulls(
            "x_m"
        )
        assert np.hypot(matches["x_m"] - phrase["Easting"], matches["y_m"] - phrase["Northing"]).min() < 3
