"""The text of `dawnchorus status`. It reads only the database's small tables, so it is fast on any survey."""

import os
import shutil
import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dawnchorus.cli.text_table import format_table
from dawnchorus.core.progress import format_bytes
from dawnchorus.core.storage.database import NO_RESULTS_MESSAGE, connect_database, is_published
from dawnchorus.core.storage.duckdb_engine import Connection
from dawnchorus.core.storage.survey import Survey

MAX_SITES = 30
# Audio is often on a network drive, where each file check is slow.
SAMPLED_FILES = 20
DISK_WALK_TIMEOUT_S = 0.2

_SITE_HEADINGS = ("Site", "Recorders", "Files", "Audio", "From", "To", "Species", "Vocalizations")
_SITES_QUERY = """
    WITH audio AS (
        SELECT
            site, count(DISTINCT recorder) AS recorders, count(*) AS files, sum(analysed_s) AS analysed_s,
            min(started_local)::DATE AS first_date, max(started_local)::DATE AS last_date
        FROM recordings
        GROUP BY site
    ),
    birds AS (SELECT site, count(*) AS species, sum(vocalizations) AS calls FROM site_species GROUP BY site)
    SELECT site, recorders, files, analysed_s, first_date, last_date, coalesce(species, 0), coalesce(calls, 0)
    FROM audio LEFT JOIN birds USING (site)
    ORDER BY site
"""


def describe_survey(survey: Survey) -> str:
    if not is_published(survey):
        return NO_RESULTS_MESSAGE.format(root=survey.root)
    notes: list[str] = []
    with connect_database(survey, notify=notes.append) as connection:
        sections = [_describe_state(survey, connection), map(_wrap_text, notes), _describe_sites(connection)]
        sections += [_describe_problems(connection), _describe_audio(connection), _describe_disk_usage(survey)]
        return "\n\n".join(filter(None, map("\n".join, sections)))


def _describe_state(survey: Survey, connection: Connection) -> Iterator[str]:
    [(state_id, published, model_id, threshold, species, validated)] = connection.sql(
        "SELECT state_id, published_utc::VARCHAR, model_id, default_threshold, species, validated FROM survey_state, "
        "(SELECT count(DISTINCT scientific_name) AS species, "
        "count(DISTINCT scientific_name) FILTER (is_validated) AS validated FROM site_species)"
    ).fetchall()
    yield f"Survey   {survey.root}"
    yield f"State    {state_id}, published {published[:16]} UTC"
    yield f"Model    {model_id}, default threshold {threshold:g}"
    other_models = "SELECT model_id, count(*) FROM recordings WHERE model_id <> ? GROUP BY ALL ORDER BY ALL"
    for other, count in connection.execute(other_models, [model_id]).fetchall():
        yield f"         {count:,} recordings keep the classification of {other}, until `run --reanalyse`"
    yield f"Species  {species:,}, of which {validated:,} have a threshold from verdicts"


def _describe_sites(connection: Connection) -> Iterator[str]:
    sites = connection.sql(_SITES_QUERY).fetchall()
    if not sites:
        yield "No usable recordings."
        return
    rows = [
        (site, f"{recorders:,}", f"{files:,}", _format_duration(seconds), first, last, f"{species:,}", f"{calls:,}")
        for site, recorders, files, seconds, first, last, species, calls in sites[:MAX_SITES]
    ]
    yield from format_table(_SITE_HEADINGS, rows)
    if len(sites) > MAX_SITES:
        yield f"and {len(sites) - MAX_SITES:,} more sites"
    [(untimed,)] = connection.sql("SELECT count(*) FROM recordings WHERE NOT is_timed").fetchall()
    if untimed:
        yield f"Files with no usable time, which are kept out of the rates: {untimed:,}"


def _describe_problems(connection: Connection) -> Iterator[str]:
    kinds = connection.sql(
        "SELECT kind, count(*), min(path), arg_min(message, path) FROM problems GROUP BY kind ORDER BY 2 DESC, kind"
    ).fetchall()
    total = sum(count for _, count, _, _ in kinds)
    yield f'Problems ({total:,}; `dawnchorus query "FROM problems"` lists all)' if kinds else "No problems."
    for kind, count, path, message in kinds:
        yield f"  {kind} ({count:,}){', such as' if count > 1 else ':'} {path}"
        yield _wrap_text(message, indent=4)


def _describe_audio(connection: Connection) -> Iterator[str]:
    [(files, pending, pending_s)] = connection.sql(
        "SELECT (SELECT count(*) FROM recordings), count(*), sum(duration_s - analysed_s) "
        "FROM recordings WHERE analysed_s < duration_s - 0.001"
    ).fetchall()
    if not files:
        return
    paths = connection.sql(f"SELECT path FROM recordings ORDER BY recording_id LIMIT {SAMPLED_FILES}").fetchall()
    readable = sum(os.access(path, os.R_OK) for (path,) in paths)
    checked = "files" if files == len(paths) else "sampled files"
    yield f"Audio: {readable} of {len(paths)} {checked} can be read at their last known paths."
    if pending:
        text = f"Do not wipe the cards: {_format_duration(pending_s)} in {pending:,} of the files is not analysed yet."
        yield _wrap_text(f"{text} Run on them again first.", indent=2)
    yield _wrap_text(
        "Without the audio you keep every table, and can still change thresholds, species lists, sites and models. "
        "You lose listening in review, new clips, new analysis settings, `isolated`, and locating calls whose "
        "delays are not measured yet. Files that could not be used are in no table.",
        indent=2,
    )


def _describe_disk_usage(survey: Survey) -> Iterator[str]:
    results, features = _format_directory_size(survey.data), _format_directory_size(survey.features)
    yield f"Disk: {results} of results, and {features} of features in {survey.features}."
    yield _wrap_text(
        "Pruning the features keeps every table. Until that audio is analysed again you lose changing the model, "
        "training on it, and discovery in review.",
        indent=2,
    )


def _format_directory_size(directory: Path) -> str:
    deadline, total, suffix = time.monotonic() + DISK_WALK_TIMEOUT_S, 0, ""
    for path in (Path(parent, name) for parent, _, names in os.walk(directory) for name in names):
        if time.monotonic() > deadline:
            suffix = " or more"
            break
        with suppress(FileNotFoundError):  # a run may be renaming it
            total += path.stat().st_size
    return format_bytes(total) + suffix


def _format_duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"


def _wrap_text(text: str, indent: int = 0) -> str:
    width = max(min(shutil.get_terminal_size().columns, 120) - indent, 1)
    return textwrap.indent(textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False), " " * indent)
