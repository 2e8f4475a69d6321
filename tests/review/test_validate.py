import polars as pl

from dawnchorus.models.calibration_curve import BAND_EDGES


def test_the_first_verdicts_cover_every_stratum_site_and_month(simulated_reviews):
    first = simulated_reviews[0].head(5 * (len(BAND_EDGES) + 1))
    assert first["stratum"].value_counts()["count"].to_list() == [5] * (len(BAND_EDGES) + 1)
    assert first.group_by("stratum").agg(pl.col("site").n_unique())["site"].min() >= 3
    assert first["time_local"].dt.month().n_unique() == 4
    assert first["time_local"].dt.hour().n_unique() > 14
