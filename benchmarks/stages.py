"""Measure the CPU time of each analysis stage on one core. Rescoring a survey repeats only the classification.

python benchmarks/stages.py DIRECTORY [--model MODEL_DIRECTORY]
"""

import argparse
import cProfile
import inspect
import os
import tempfile
import time
from pathlib import Path

# Use one thread, as a worker process does. The libraries read these variables when they are imported.
os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
os.environ |= {"VECLIB_MAXIMUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}

from speed import write_card

from dawnchorus.core.audio.constants import WINDOW_S
from dawnchorus.core.audio.resampling import read_resampled_segment
from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.core.storage.shards import load_analysis
from dawnchorus.core.storage.stage_outputs import Metadata
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.models.survey_models import import_model
from dawnchorus.tasks.batches.analysis import analyse_batch
from dawnchorus.tasks.batches.planning import Batch, plan_batches
from dawnchorus.tasks.classification.scoring import classify_shards, plan_classification
from dawnchorus.tasks.detection.events.background import estimate_background
from dawnchorus.tasks.detection.events.extractor import extract_events
from dawnchorus.tasks.detection.vocalizations import find_vocalizations, segment_power
from dawnchorus.tasks.features.evidence import build_features
from dawnchorus.tasks.features.global_context import score_windows
from dawnchorus.tasks.features.local_context import LocalScorer
from dawnchorus.tasks.ingest.inventory import scan_cards
from dawnchorus.tasks.metadata.placements import resolve_metadata

STAGES = {
    "reading": read_resampled_segment,
    "spectrogram": estimate_background,
    "events": extract_events,
    "segmenter": segment_power,
    "grouping": find_vocalizations,
    "global passes": score_windows,
    "local passes": LocalScorer.score_exemplars,
    "evidence": build_features,
    "all analysis": analyse_batch,
    "classification": classify_shards,
}


def process_batches(survey: Survey, metadata: Metadata, batches: list[Batch]) -> None:
    for batch in batches:
        analyse_batch(survey, batch)
    for job in plan_classification(survey, load_analysis(survey, metadata.recordings)):
        classify_shards(job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--model", default="starter")
    arguments = parser.parse_args()
    paths = sorted(write_card(arguments.directory, "standard").iterdir())[:5]
    with tempfile.TemporaryDirectory() as survey_directory:
        survey = Survey.open(survey_directory, create=True)
        survey = save_settings(survey, model=import_model(survey, arguments.model).name)
        inventory = scan_cards(survey, paths)
        metadata = resolve_metadata(survey, inventory, MetadataFlags(latitude=46.5, longitude=6.1))
        *batches, warm_up_batch = plan_batches(survey, metadata, inventory.available_ids)
        process_batches(survey, metadata, [warm_up_batch])  # loads the networks and the compiled code
        with cProfile.Profile(time.process_time) as profile:
            process_batches(survey, metadata, batches)
    cpu_s_by_code = {entry.code: entry.totaltime for entry in profile.getstats()}
    window_count = sum(batch.microphone_s for batch in batches) / WINDOW_S
    for stage, function in STAGES.items():
        cpu_s = cpu_s_by_code[inspect.unwrap(function).__code__]
        print(f"{1000 * cpu_s / window_count:6.2f} ms per window  {stage}")


if __name__ == "__main__":
    main()
