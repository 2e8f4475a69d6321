"""Surveys with no audio: synthetic analysis results go through the real matching and publishing.

    survey = create_synthetic_survey(directory, sites=2, days=365)

`Stages` replaces the stages before publishing. `Woodland` generates its birds from the sun and the season.
"""

from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from types import MappingProxyType

import numpy as np
import polars as pl

from dawnchorus.core.storage.lock import lock_survey
from dawnchorus.core.storage.ridge_layout import FIELD_COUNT, SLICE_COUNT
from dawnchorus.core.storage.schemas import (
    DETECTION_PREFIX,
    DETECTIONS,
    EVENTS,
    MICROPHONES,
    NAMES,
    PROBLEMS,
    RECORDINGS_WITH_METADATA,
    WINDOWS,
)
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import create_table
from dawnchorus.core.taxonomy import list_bird_names
from dawnchorus.tasks.aggregation.hashing import mix_bits
from dawnchorus.tasks.aggregation.publication import plan_publication, publish_tables
from dawnchorus.tasks.aggregation.sun import compute_solar_elevations
from dawnchorus.tasks.batches.facts import build_facts
from dawnchorus.tasks.calibration.validation import calibrate_survey
from dawnchorus.tasks.metadata.recorders_file import PLACEMENTS

# scientific_name, low_hz, high_hz, solar elevation of peak activity, its standard deviation, peak day of the year.
BIRDS = [
    ("Turdus merula", 1500, 3500, 2, 22, 130),
    ("Erithacus rubecula", 3000, 7500, 0, 18, 110),
    ("Fringilla coelebs", 2500, 6000, 30, 20, 135),
    ("Parus major", 3000, 5500, 18, 14, 95),
    ("Phylloscopus collybita", 4000, 7000, 28, 18, 140),
    ("Columba palumbus", 300, 700, 15, 14, 180),
    ("Strix aluco", 600, 1200, -38, 16, 290),
    ("Scolopax rusticola", 4000, 9000, -6, 2.5, 150),
]
UNEXPECTED_SPECIES = "Turdus migratorius"
QUIET_DB = -70.0
SHAPE = bytes(FIELD_COUNT * SLICE_COUNT)


def cast_to_schema(table, schema):
    """Return the columns of `schema`; those that `table` lacks are null."""
    empty = create_table([], schema)
    return pl.concat([empty, table], how="diagonal_relaxed").select(schema.names).cast(empty.schema)


def convert_to_events(detections, shape):
    """Return one event for each detection."""
    return cast_to_schema(
        detections.with_columns(shape=shape, detection_id=DETECTION_PREFIX + pl.col("event_id")), EVENTS
    )


@dataclass
class Stages:
    """Serves as both `Analysis` and `Classification`. `source.get_events(ids)` has DETECTIONS' and NAMES' columns."""

    recordings: pl.DataFrame
    source: object
    expected: tuple = ()
    model_id: str = "synthetic"
    settings_id: str = "synthetic"
    custom_species: tuple = ()
    out_of_fold = pl.DataFrame()
    training_samples = MappingProxyType({})
    problems: pl.DataFrame = field(default_factory=lambda: create_table([], PROBLEMS))

    def __post_init__(self):
        self.chunks = self.recordings.select("recording_id", start_s=0.0, end_s="duration_s")
        self.model_ids = dict.fromkeys(self.recordings["recording_id"], self.model_id)

    def read_events(self, ids, span_s=None):
        return convert_to_events(self.read_detections(ids, span_s), pl.lit(SHAPE))

    def read_detections(self, ids, span_s=None):
        return cast_to_schema(_select_span(self.source.get_events(ids), span_s), DETECTIONS)

    def read_windows(self, ids, span_s=None):
        return cast_to_schema(_select_span(self.source.get_windows(ids), span_s), WINDOWS)

    def read_names(self, ids, span_s=None):
        classified = _select_span(self.source.get_events(ids), span_s).drop_nulls("scientific_name")
        return cast_to_schema(classified.with_columns(rank=1), NAMES)

    def build_metadata(self):
        channels = self.recordings.with_columns(channel=pl.int_ranges(1, pl.col("channels") + 1)).explode("channel")
        sites = self.recordings.select("site", "latitude", "longitude", "timezone").unique("site").sort("site")
        return Metadata(
            recordings=cast_to_schema(self.recordings, RECORDINGS_WITH_METADATA),
            microphones=cast_to_schema(
                channels.with_columns(microphone=pl.format("{}/{}", "recorder", "channel")), MICROPHONES
            ),
            problems=self.problems,
            placements=cast_to_schema(self.recordings.select("recorder", "site").unique().sort(pl.all()), PLACEMENTS),
            sites=sites,
            expected=dict.fromkeys(sites["site"], self.expected),
        )

    def list_model_ids(self):
        return sorted(set(self.model_ids.values())) or [self.model_id]

    def publish_survey(self, root, map_jobs=map, metadata=None):
        survey = Survey.open(root, create=True)
        with lock_survey(survey):
            inputs = survey, metadata or self.build_metadata(), self, self
            plan = plan_publication(*inputs, calibrate_survey(*inputs), [self.problems])
            return publish_tables(plan, list(map_jobs(build_facts, plan.fact_jobs)), map_jobs)


def _select_span(rows, span_s):
    return rows.filter(pl.col("start_s").is_between(*span_s, closed="left")) if span_s else rows


def create_schedule(sites=2, days=365, first=date(2023, 1, 1), every_minutes=60, duration_s=30, channels=1):
    """Return the recordings of one duty-cycled recorder per site. Its battery is empty for 4 days in every 100."""
    start = datetime.combine(first, datetime.min.time())
    times = pl.datetime_range(start, start + timedelta(days), f"{every_minutes}m", closed="left", eager=True)
    files = pl.DataFrame({"started_utc": times}).join(pl.DataFrame({"n": range(sites)}), how="cross")
    day = (pl.col("started_utc").dt.epoch("d") + 17 * pl.col("n")) % 100
    number = pl.col("started_utc").dt.epoch("s") // 60 * 1000 + pl.col("n")
    return files.filter((day >= 4) | (days < 30)).with_columns(
        number=number,
        recording_id=number.cast(pl.String).str.zfill(16),
        site=pl.format("Wood {}", pl.col("n") + 1),
        recorder=pl.format("SM{}", pl.col("n") + 101),
        path=pl.format("/cards/SM{}/{}.wav", pl.col("n") + 101, pl.col("started_utc").dt.strftime("%Y%m%d_%H%M%S")),
        latitude=46.5 + pl.col("n") / 10,
        longitude=6.1,
        timezone=pl.lit("Europe/Zurich"),
        started_clock="started_utc",
        time_source=pl.lit("header"),
        duration_s=float(duration_s),
        sample_rate_hz=48_000,
        channels=channels,
        clock_rate=1.0,
        is_timed=True,
        battery_v=(6.2 - day / 60).round(1),
    )


@dataclass
class Woodland:
    """Every value is derived from its window's key, so any subset can be regenerated and nothing is stored."""

    recordings: pl.DataFrame
    tries_per_window: int = 4  # about a fifth of the trials give an event
    rare_species: int = 0

    @property
    def birds(self):
        common = {bird[0] for bird in BIRDS} | {UNEXPECTED_SPECIES}
        rare = [name for name in list_bird_names()[::37] if name not in common][: self.rare_species]
        return BIRDS + [(name, *BIRDS[n % len(BIRDS)][1:]) for n, name in enumerate(rare)]

    def get_windows(self, ids):
        grid = self._build_window_grid(ids)
        noise_db = QUIET_DB + 3 * _sample_uniform(grid["key"], 0)[:, None] + np.zeros(10)
        noise_db[:, 6:9] += 25 * grid["has_cicadas"].to_numpy()[:, None]
        draw = pl.Series(_sample_uniform(grid["key"], 1))
        name = pl.when(draw < 0.001).then(pl.lit(UNEXPECTED_SPECIES)).otherwise(pl.lit(BIRDS[0][0]))
        score = pl.struct(scientific_name=name, confidence=(0.9 - 2 * pl.lit(draw)).cast(pl.Float32))
        return grid.with_columns(
            scored_start_s="start_s",
            usable_s=(pl.col("duration_s") - pl.col("start_s")).clip(0, 3),
            clipped_share=0.0,
            speech=0.0,
            noise_db=pl.Series(noise_db.astype(np.float32)),
            scores=pl.concat_list(score).list.head(pl.lit(draw < 0.4).cast(pl.Int32)),
        )

    def get_events(self, ids):
        grid, birds = self._build_window_grid(ids), self.birds
        window = np.arange(len(grid)).repeat(self.tries_per_window)
        key = grid["key"].to_numpy()[window] * 64 + np.tile(np.arange(self.tries_per_window), len(grid))
        bird = (_sample_uniform(key, 2) ** (3 if self.rare_species else 1) * len(birds)).astype(int)
        low_hz, high_hz, peak_elevation, deviation, peak_day = np.array([row[1:] for row in birds])[bird].T
        elevation, day, has_cicadas = (
            grid[column].to_numpy()[window] for column in ("elevation", "day", "has_cicadas")
        )
        probability = np.exp(-(((elevation - peak_elevation) / deviation) ** 2) / 2)
        probability *= np.where((peak_elevation >= 0) & (elevation < -9), 0.01, 1)
        probability *= 0.6 + 0.4 * np.cos((day - peak_day) / 365 * 2 * np.pi)
        is_detected = _sample_uniform(key, 3) < np.where(has_cicadas & (high_hz > 4000), 0.1, 1) * probability
        key, low_hz, high_hz = key[is_detected], low_hz[is_detected], high_hz[is_detected]
        start_s = grid["start_s"].to_numpy()[window[is_detected]] + (2.5 * _sample_uniform(key, 4)).round(3)
        columns = {
            "event_id": pl.Series((_sample_uniform(key, 5) * 2**53).astype(np.int64)).cast(pl.String).str.zfill(16),
            "start_s": start_s,
            "end_s": start_s + (0.1 + 0.4 * _sample_uniform(key, 6)).round(3),
            "peak_s": start_s + 0.05,
            "low_hz": (low_hz * (0.9 + 0.2 * _sample_uniform(key, 7))).round(),
            "high_hz": (high_hz * (0.9 + 0.2 * _sample_uniform(key, 8))).round(),
            "peak_hz": (low_hz + high_hz) / 2,
            "snr_db": (8 + 25 * _sample_uniform(key, 9)).round(1),
            "level_db": (-60 + 25 * _sample_uniform(key, 9)).round(1),
            "scientific_name": pl.Series([row[0] for row in birds]).gather(bird[is_detected]),
            "confidence": (1 - 0.7 * _sample_uniform(key, 10) ** 2).round(4),
        }
        channels = grid.select("recording_id", "channel")[window[is_detected]]
        return channels.hstack(pl.DataFrame(columns)).with_columns(is_cut=False)

    def _build_window_grid(self, ids):
        files = self.recordings.filter(pl.col("recording_id").is_in(list(ids)))
        grid = (
            files.select("recording_id", "number", "started_utc", "duration_s", "latitude", "longitude", "channels")
            .with_columns(channel=pl.int_ranges(1, pl.col("channels") + 1))
            .explode("channel")
            .with_columns(start_s=pl.int_ranges(0, pl.col("duration_s").ceil().cast(pl.Int64), 3))
            .explode("start_s")
            .with_columns(time=pl.col("started_utc") + pl.duration(seconds="start_s"))
        )
        time = pl.col("time").dt
        return _add_solar_elevation(grid).with_columns(
            pl.col("start_s").cast(pl.Float64),
            key=(pl.col("number") * 8 + pl.col("channel")) * 30_000 + pl.col("start_s") // 3,
            day=time.ordinal_day(),
            has_cicadas=(time.month() == 7) & time.hour().is_between(11, 14) & (time.day() % 3 > 0),
        )


def _add_solar_elevation(grid):
    """Add the elevation at the start of each window's minute, which is 20 times faster than one for each window."""
    keys = ["latitude", "longitude", "minute"]
    grid = grid.with_columns(minute=pl.col("time").dt.truncate("1m"))
    tables = [grid.select(keys).clear().with_columns(elevation=0.0)]
    for location, minutes in grid.select(keys).unique().group_by("latitude", "longitude"):
        tables.append(minutes.with_columns(elevation=compute_solar_elevations(*location, minutes["minute"])))
    return grid.join(pl.concat(tables), on=keys, how="left", maintain_order="left")


def _sample_uniform(keys, stream):
    """Return a number in [0, 1) for each key, the same on any machine."""
    mixed = mix_bits(np.asarray(keys).astype(np.uint64) + np.uint64((stream + 1) * 0x9E3779B97F4A7C15 % 2**64))
    return (mixed >> np.uint64(11)) / 2**53


def create_woodland_stages(recordings, **options):
    source = Woodland(recordings, **options)
    return Stages(recordings, source, expected=tuple(bird[0] for bird in source.birds))


def create_synthetic_survey(root, *, tries_per_window=4, rare_species=0, **options):
    """Publish a survey of Swiss woods, with cicadas on July afternoons. `options` are those of the schedule."""
    create_woodland_stages(
        create_schedule(**options), tries_per_window=tries_per_window, rare_species=rare_species
    ).publish_survey(root)
    return Survey.open(root)
