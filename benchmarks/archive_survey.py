"""Build a survey with years of results and no audio, to which `dawnchorus run` can add a card.

Only the results of analysis are synthetic. The file and chunk indexes have a run's format, and the metadata, matching
and publication stages are the real ones. Published days cannot be recomputed, because no shard exists.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import polars as pl

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.synthetic import cast_to_schema, create_schedule, create_woodland_stages

from dawnchorus.core.storage import shards
from dawnchorus.core.storage.paths import AnalysisPaths
from dawnchorus.core.storage.survey import Survey
from dawnchorus.core.storage.tables import write_table
from dawnchorus.models.survey_models import get_current_model
from dawnchorus.tasks.classification.scoring import load_classification
from dawnchorus.tasks.ingest import file_index
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.metadata.placements import resolve_metadata

LAST_DAY = date(2024, 5, 18)  # just before the cards of recordings.py
DETECTIONS_PER_SITE_DAY = 7_000
MAX_DAYS = 2 * 365
FILES_PER_SHARD = 10


def build_archive(survey: Survey, detection_count: int) -> None:
    site_days = detection_count / DETECTIONS_PER_SITE_DAY
    site_count = math.ceil(site_days / MAX_DAYS)
    day_count = math.ceil(site_days / site_count)
    first_day = LAST_DAY - timedelta(day_count - 1)
    recordings = create_schedule(sites=site_count, days=day_count, first=first_day, every_minutes=30, duration_s=120)
    recordings.select("recorder", "site", "latitude", "longitude").unique().write_csv(survey.recorders_file)
    _write_indexes(survey, recordings)

    metadata = resolve_metadata(survey, scan_cards(survey, ()))
    analysis = shards.read_analysis(survey, metadata.recordings)
    for shard in analysis.shards:
        path = analysis.paths.get_names_path(shard, get_current_model(survey).model_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    classification = load_classification(survey, analysis)

    stages = create_woodland_stages(recordings, tries_per_window=24, rare_species=52)
    stages.settings_id, stages.chunks = analysis.settings_id, analysis.chunks
    stages.model_id, stages.model_ids = classification.model_id, classification.model_ids
    with ThreadPoolExecutor(2) as executor:
        stages.publish_survey(survey.root, executor.map, metadata)


def _write_indexes(survey: Survey, recordings: pl.DataFrame) -> None:
    file_rows = recordings.with_columns(
        **dict.fromkeys(("content_id", "sound", "opening", "stamp"), "recording_id"),
        **dict.fromkeys(("clock_time", "header_time"), "started_utc"),
        **dict.fromkeys(("is_gone", "is_incomplete", "is_synchronized"), False),
        name=pl.col("path").str.extract(r"(\w+)\.wav"),
        folder=pl.format("/cards/{}", "recorder"),
        serial="recorder",
        stated_offset_s=0,
        size=11_520_044,
        first_seen=1,
        last_seen=1,
        is_taken=True,
        notes=[],
    )
    file_index.write_file_index(survey, cast_to_schema(file_rows, file_index.FILE_INDEX))
    shard = pl.col("recording_id").gather(pl.int_range(pl.len()) // FILES_PER_SHARD * FILES_PER_SHARD)
    chunks = recordings.sort("site", "path").with_columns(
        start_s=0.0, end_s="duration_s", shard=shard, has_sound=True, faults=[]
    )
    write_table(
        AnalysisPaths.from_survey(survey).chunk_index_file,
        cast_to_schema(chunks, shards.CHUNK_INDEX),
        shards.CHUNK_INDEX,
    )
