"""The summary names the recorders that the previous published state lacks."""

import polars as pl
from support.synthetic import create_schedule, create_woodland_stages

from dawnchorus.flows.summary import MAX_RECORDERS, describe_new_recorders


def test_only_unpublished_recorders_are_new(tmp_path):
    recordings = create_schedule(sites=2, days=1, every_minutes=720)
    first, second = recordings.select("recorder", "site").unique().sort("site").rows()
    renamed = recordings.with_columns(pl.col("recorder").replace(first[0], "renamed"))
    states = (recordings.filter(site=first[1]), renamed, renamed)
    publications = [create_woodland_stages(state).publish_survey(tmp_path) for state in states]
    assert [publication.new_recorders for publication in publications] == [(first,), (second,), ()]


def test_new_recorders_are_grouped_by_site():
    placements = [("A", "Jura"), ("B", "Jura"), ("C", "C")]
    assert describe_new_recorders(placements) == "New recorders: A, B at Jura; C as its own site."
    assert describe_new_recorders([("A", "Jura")] * (MAX_RECORDERS + 2)).endswith("; and 2 more at 1 site.")
