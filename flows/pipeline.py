"""The order of the stages. Every flow that changes a survey's tables calls `update_survey`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.core.progress import show_progress
from dawnchorus.core.storage.database import repair_database
from dawnchorus.core.storage.shards import load_analysis
from dawnchorus.flows.analysis import AnalysisResult, analyse_batches
from dawnchorus.flows.context import RunContext
from dawnchorus.flows.recovery import Recovery
from dawnchorus.flows.task_runs import map_jobs, run_stage
from dawnchorus.tasks.aggregation.exclusions import read_exclusions
from dawnchorus.tasks.aggregation.publication import Publication, plan_publication, publish_tables
from dawnchorus.tasks.batches.facts import build_facts
from dawnchorus.tasks.batches.planning import plan_batches
from dawnchorus.tasks.calibration.validation import calibrate_survey
from dawnchorus.tasks.classification.scoring import classify_shards, load_classification, plan_classification
from dawnchorus.tasks.ingest import scan_cards
from dawnchorus.tasks.integrity.loss import require_complete_shards, require_no_loss
from dawnchorus.tasks.integrity.repair import back_up_survey, restore_survey
from dawnchorus.tasks.metadata import resolve_metadata
from dawnchorus.tasks.report.page import write_report

NO_FLAGS = MetadataFlags()


@dataclass(frozen=True)
class SurveyUpdate:
    publication: Publication  # with the notes of all stages
    analysis: AnalysisResult
    usable: pl.DataFrame  # the RECORDINGS_WITH_METADATA on these cards that have results
    skipped_count: int  # removed recordings on these cards


def update_survey(
    context: RunContext,
    cards: Sequence[Path] | None = None,
    flags: MetadataFlags = NO_FLAGS,
    *,
    reanalyse: bool = False,
    report: bool = True,
    recovery: Recovery | None = None,
) -> SurveyUpdate:
    """Each stage skips the work that is finished. Without `cards`, only the audio of damaged results is analysed."""
    survey, map_locally = context.survey, partial(map_jobs, context.workers)
    recovery = recovery or Recovery(survey)
    recovery.notes += [*restore_survey(survey), *repair_database(survey)]
    read_exclusions(survey)  # an invalid file fails the run now, not after hours of analysis
    attempts: list[AnalysisResult] = []

    def run_stages() -> tuple[Publication, pl.DataFrame, int]:
        with show_progress("Reading the cards") as progress:
            inventory = run_stage("Ingest", scan_cards, survey, cards or (), progress.update)
        metadata = run_stage("Metadata", resolve_metadata, survey, inventory, flags)

        available_ids = None if cards is None else inventory.available_ids
        batches = plan_batches(survey, metadata, available_ids, recovery.lost_shards, reanalyse=reanalyse)
        attempts.append(analysed := analyse_batches(context, batches))
        analysis = load_analysis(survey, metadata.recordings)
        require_complete_shards(analysis, inventory.available_ids)
        if not recovery.accept_loss:
            require_no_loss(survey, analysis, metadata.recordings)

        map_locally("Classifying vocalizations", classify_shards, plan_classification(survey, analysis))
        classification = load_classification(survey, analysis)
        labels = run_stage("Calibration", calibrate_survey, survey, metadata, analysis, classification)

        problems = [inventory.problems, metadata.problems, analysed.problems, analysis.problems]
        plan = plan_publication(survey, metadata, analysis, classification, labels, problems)
        parts = map_locally("Matching and locating sounds", build_facts, plan.fact_jobs)
        count_locally = partial(map_locally, "Counting vocalizations")
        publication = run_stage("Aggregation", publish_tables, plan, parts, count_locally)
        usable_ids = inventory.available_ids.intersection(analysis.chunks["recording_id"])
        usable = metadata.recordings.filter(pl.col("recording_id").is_in(usable_ids))
        return publication, usable, inventory.skipped_count

    publication, usable, skipped_count = recovery.call_with_repair(run_stages)
    recovery.notes += back_up_survey(survey)
    if report:
        with show_progress("Writing the report"):
            run_stage("Report", write_report, survey)

    analysed = replace(attempts[-1], microphone_s=sum(attempt.microphone_s for attempt in attempts))
    notes = (*recovery.notes, *analysed.notes, *publication.notes)
    return SurveyUpdate(replace(publication, notes=notes), analysed, usable, skipped_count)
