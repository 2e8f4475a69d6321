"""Plan the next published state from the stages' outputs, and commit it as a manifest and `survey.duckdb`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.checksums import is_intact, verify_files
from dawnchorus.core.storage.database import ensure_database_built, update_database
from dawnchorus.core.storage.manifest import (
    Manifest,
    Part,
    get_published_directory,
    measure_files,
    read_manifest,
    remove_superseded_files,
    swap_manifest,
)
from dawnchorus.core.storage.relations import STEPS_DIRECTORY, fingerprint_queries, load_relations
from dawnchorus.core.storage.results import get_published_store
from dawnchorus.core.storage.schemas import PROBLEMS
from dawnchorus.core.storage.shards import Analysis
from dawnchorus.core.storage.stage_outputs import Classification, LabelTables, Metadata
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.aggregation import derived_tables
from dawnchorus.tasks.aggregation.blocks import add_signatures, add_timelines, compute_block_keys, plan_pieces
from dawnchorus.tasks.aggregation.compaction import Source, plan_parts
from dawnchorus.tasks.aggregation.fact_jobs import FACTS_VERSION, FactJob, create_fact_job
from dawnchorus.tasks.aggregation.hashing import compute_digest, compute_fast_digest
from dawnchorus.tasks.aggregation.input_tables import Tables, build_input_tables, compute_file_names
from dawnchorus.tasks.aggregation.rules import Rules, read_rules
from dawnchorus.tasks.aggregation.summaries import MapJobs, summarise_parts, summarise_sites


@dataclass(frozen=True)
class Publication:
    state_id: str
    is_changed: bool
    analysed_s: float
    added_s: float
    recordings: int
    added_recordings: int
    vocalizations: int
    species: tuple[str, ...]
    new_species: tuple[str, ...]
    new_recorders: tuple[tuple[str, str], ...]  # each with its site
    problems: int
    is_database_replaced: bool  # false if survey.duckdb still shows an earlier state
    notes: tuple[str, ...]  # for the user


@dataclass(frozen=True)
class PublicationPlan:
    survey: Survey
    previous: Manifest
    stored_names: set[str]  # of the published files when the plan was made
    draft: Manifest | None  # without parts and sites; None if `previous` is up to date
    rules: Rules
    input_tables: Tables
    labels: LabelTables
    problems: pl.DataFrame
    model_id: str
    untimed_sites: set[str]  # the sites that have untimed recordings
    reused: list[Source]
    fact_jobs: list[FactJob]  # one for each part whose facts must be computed


def plan_publication(
    survey: Survey,
    metadata: Metadata,
    analysis: Analysis,
    classification: Classification,
    labels: LabelTables,
    problem_tables: Sequence[pl.DataFrame],
) -> PublicationPlan:
    """The caller holds the survey's lock until `publish_tables` returns."""
    previous = read_manifest(survey)
    stored_names = _list_usable_names(survey, previous)
    rules = read_rules(survey, metadata, classification, labels.thresholds)
    metadata = replace(metadata, recordings=add_timelines(metadata.recordings))
    pieces = plan_pieces(add_signatures(metadata, analysis.chunks, classification.model_ids, survey.settings))
    common_key = compute_fingerprint(FACTS_VERSION, analysis.settings_id, survey.settings.spacing_m)
    blocks = compute_block_keys(pieces, common_key, metadata, previous)
    tables = build_input_tables(metadata, analysis.chunks, classification.model_ids, labels, rules)
    names, problems, model_id = compute_file_names(tables), _merge_problems(problem_tables), classification.model_id

    state_tables = (blocks, rules.expected_species, labels.event_verdicts, labels.answers, labels.annotated_minutes)
    digests = [*map(compute_digest, state_tables), labels.thresholds["is_rejected"].to_list()]
    state_id = compute_fingerprint(common_key, model_id, digests, rules.compute_key(), rules.patterns.rows())
    queries = fingerprint_queries(*load_relations(), *load_relations(STEPS_DIRECTORY))
    settings = derived_tables.format_settings(survey)
    inputs = compute_fingerprint(state_id, names, compute_fast_digest(problems), settings, queries)
    is_current = inputs == previous.inputs and stored_names.issuperset(previous.list_file_names())
    reused, missing = ([], []) if is_current else plan_parts(previous, blocks, stored_names)
    jobs = [create_fact_job(survey, part, pieces, metadata, analysis, classification) for part in missing]
    draft = None if is_current else Manifest(state_id, inputs, given=names)
    untimed_sites = set(pieces.filter(owner="")["site"])
    return PublicationPlan(
        survey, previous, stored_names, draft, rules, tables, labels, problems, model_id, untimed_sites, reused, jobs
    )


def publish_tables(plan: PublicationPlan, new_parts: list[Part], map_jobs: MapJobs = map) -> Publication:
    """`new_parts` are the results of `plan.fact_jobs`. A kill leaves either the previous state or the new one."""
    survey, manifest = plan.survey, plan.previous
    new_recorders: tuple[tuple[str, str], ...] = ()
    if plan.draft:
        new_recorders = derived_tables.list_new_recorders(survey, manifest, plan.input_tables["recordings"])
        store, stored = get_published_store(survey), plan.stored_names
        sources = [*plan.reused, *((part, part) for part in new_parts)]
        parts = summarise_parts(store, stored, plan.rules, sources, map_jobs)
        # Files that this run wrote and then merged were never published, so no reader needs them.
        written, retained = (Manifest(parts=group).list_file_names() for group in (new_parts, parts))
        store.remove_results(written - stored - retained)
        sites = summarise_sites(store, stored, plan.rules, parts, plan.untimed_sites, map_jobs)
        manifest = _commit_manifest(plan, replace(plan.draft, parts=parts, sites=sites))
    database = update_database(survey)
    if database.is_replaced:  # otherwise it still needs the files of its own state
        remove_superseded_files(
            survey, plan.stored_names - manifest.list_file_names() - {f"databases/{database.path.name}"}
        )
    return Publication(
        manifest.state_id,
        is_changed=plan.draft is not None,
        analysed_s=manifest.totals.analysed_s,
        recordings=manifest.totals.recordings,
        vocalizations=manifest.totals.vocalizations,
        species=tuple(manifest.totals.species),
        problems=manifest.totals.problems,
        **derived_tables.compute_additions(plan.previous.totals, manifest.totals),
        new_recorders=new_recorders,
        is_database_replaced=database.is_replaced,
        notes=database.notes,
    )


def _list_usable_names(survey: Survey, manifest: Manifest) -> set[str]:
    """Return the names of the published files, after removing truncated ones so that they are rebuilt."""
    store = get_published_store(survey)
    names = store.list_names()
    if measure_files(survey, listed := names & manifest.list_file_names()) == manifest.size_bytes:
        return names
    store.remove_results(damaged := {name for name in listed if not is_intact(store.directory / name)})
    return names - damaged


def _merge_problems(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate `tables`, without the `not_analysed` row of a file for which another row gives the cause."""
    has_cause = pl.col("kind").is_in(["unavailable", "analysis_failed"]).any().over("path")
    problems = pl.concat(tables).filter(~(has_cause & (pl.col("kind") == "not_analysed")))
    return problems.select(PROBLEMS.names).unique().sort(PROBLEMS.names)


def _commit_manifest(plan: PublicationPlan, draft: Manifest) -> Manifest:
    survey = plan.survey
    derived, totals = derived_tables.build_result_tables(survey, draft, plan.input_tables, plan.problems, plan.labels)
    draft = replace(draft, totals=totals)
    derived |= derived_tables.build_state_tables(survey, plan.previous, draft, plan.model_id)
    manifest = replace(draft, given=draft.given | compute_file_names(derived))
    for name, table in (plan.input_tables | derived).items():
        get_published_store(survey).write_result(manifest.given[name], table)
    # A file of an earlier state or of a killed run may have been reused.
    names = manifest.list_file_names()
    verify_files(get_published_directory(survey) / name for name in names - plan.previous.list_file_names())
    manifest = replace(manifest, size_bytes=measure_files(survey, names))
    # The database is built before the swap, so that a full disk leaves the previous state in place.
    ensure_database_built(survey, manifest.encode_json())
    swap_manifest(survey, plan.previous, manifest)
    return manifest
