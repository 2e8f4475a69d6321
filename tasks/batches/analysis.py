"""Analyse one batch of chunks, and store its events, detections, windows and features as one shard."""

from concurrent.futures import Executor

import numpy as np

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.errors import AudioError
from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.settings import STARTER_MODEL
from dawnchorus.core.storage.feature_files import write_features
from dawnchorus.core.storage.features import Features
from dawnchorus.core.storage.paths import AnalysisPaths, get_shard_file_name
from dawnchorus.core.storage.schemas import DETECTIONS, EVENTS, WINDOWS
from dawnchorus.core.storage.shards import CHUNK_INDEX, stack_rows
from dawnchorus.core.storage.survey import FORMAT_VERSION, Survey
from dawnchorus.core.storage.tables import create_table, write_table
from dawnchorus.models.device import select_device
from dawnchorus.models.export_cache import ensure_exported
from dawnchorus.models.networks import load_survey_networks
from dawnchorus.models.survey_models import find_model
from dawnchorus.tasks.batches.channel import Channel
from dawnchorus.tasks.batches.chunk import ChannelResult, analyse_chunk
from dawnchorus.tasks.batches.planning import Batch, BatchResult
from dawnchorus.tasks.detection.events.extractor import find_events


def warm_up_analysis(survey: Survey, exporter: Executor) -> None:
    """Analyse one synthetic second. `exporter` exports the networks while numba compiles the extractor."""
    export = exporter.submit(ensure_exported, find_model(survey, STARTER_MODEL))
    samples = np.random.default_rng(0).normal(0, 0.001, SAMPLE_RATE_HZ).astype(np.float32)
    samples[10_000:20_000] += np.sin(np.arange(10_000) / 2) / 10
    find_events(samples, settings=survey.settings.extractor)
    export.result()
    Channel.from_samples(load_survey_networks(survey), samples).detect_vocalizations()


def analyse_batch(survey: Survey, batch: Batch) -> BatchResult:
    networks = load_survey_networks(survey)
    results: list[ChannelResult] = []
    receipt: list[dict[str, object]] = []
    unavailable = []
    for chunk in batch.chunks:
        try:
            channels, problems = analyse_chunk(networks, chunk, survey.settings)
        except AudioError as error:
            if error.kind == "unavailable":
                unavailable.append({"path": chunk.path, "kind": error.kind, "message": error.message})
                continue
            channels, problems = [], [{"kind": error.kind, "message": error.message}]
        results += channels
        span = {"recording_id": chunk.recording_id, "start_s": chunk.start_s, "end_s": chunk.end_s}
        receipt.append(span | {"has_sound": bool(channels), "faults": problems})
    if receipt:
        paths = AnalysisPaths.from_survey(survey)
        shard = compute_fingerprint(FORMAT_VERSION, receipt)  # a migrated shard may have the same receipt
        if results:
            _write_shard(paths, shard, results)
        # The receipt is written last, because it marks the shard as finished.
        rows = create_table((row | {"shard": shard} for row in receipt), CHUNK_INDEX)
        paths.receipts.write_result(get_shard_file_name(shard), rows, CHUNK_INDEX)
    return BatchResult(unavailable, select_device(survey.settings.device).notes)


def _write_shard(paths: AnalysisPaths, shard: str, results: list[ChannelResult]) -> None:
    origins, tables = [result.origin for result in results], {}
    for kind, schema in {"events": EVENTS, "detections": DETECTIONS, "windows": WINDOWS}.items():
        tables[kind] = stack_rows(shard, origins, [result.tables[kind] for result in results], schema)
        write_table(paths.get_table_path(shard, kind), tables[kind])
    features = Features.concatenate([result.features for result in results])
    patches = np.concatenate([result.patches for result in results])
    write_features(paths.get_features_path(shard), tables["detections"], features._asdict() | {"patch": patches})
