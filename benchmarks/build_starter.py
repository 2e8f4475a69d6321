"""Rebuild the starter model from the public recordings in ../shared/data.

    python benchmarks/build_starter.py WORK_DIRECTORY [--stages corpus lcc evidence fusion install]
                                                      [--without nips4b nbm]

Each stage reads the one before it from WORK_DIRECTORY. The defaults give the shipped model, on a CPU. `lcc`
uses a GPU if there is one, which is untested.
"""

import argparse
import os
import pickle
import shutil
from pathlib import Path

# The stages run a process for each core. The numerical libraries read these when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import torch
from safetensors.numpy import load_file

from dawnchorus.core.atomic_io import write_directory_atomically
from dawnchorus.models.backbones import load_backbone
from dawnchorus.models.registry import STARTER_DIRECTORY, Card, write_model
from dawnchorus.tasks.training.starter.corpus import load_recording, read_index
from dawnchorus.tasks.training.starter.fusion import describe_scenes, fit_fusion, select_references
from dawnchorus.tasks.training.starter.lcc import train_lcc
from dawnchorus.tasks.training.starter.mixes import generate_scenes
from dawnchorus.tasks.training.starter.scenes import render_pool
from dawnchorus.tasks.training.starter.sources import write_corpus
from dawnchorus.tasks.training.starter.tracks import TrackSampler

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def build_corpus(arguments: argparse.Namespace) -> None:
    write_corpus(DATA_DIRECTORY, arguments.directory / "corpus", load_backbone())


def list_entries(arguments: argparse.Namespace) -> list[dict]:
    return [entry for entry in read_index(arguments.directory / "corpus") if entry["dataset"] not in arguments.without]


def load_corpus(arguments: argparse.Namespace) -> list:
    return [load_recording(arguments.directory / "corpus", entry) for entry in list_entries(arguments)]


def build_lcc(arguments: argparse.Namespace) -> None:
    recordings = [recording for recording in load_corpus(arguments) if not recording.is_validation]
    sampler = TrackSampler(recordings, synthetic_share=0.25, speed_range=1.45)
    pool = render_pool(sampler, arguments.tracks, os.cpu_count(), "cuda" if torch.cuda.is_available() else "cpu")
    train_lcc(pool, arguments.steps, arguments.batch, arguments.output / "lcc.safetensors", arguments.first_step)


def build_evidence(arguments: argparse.Namespace) -> None:
    shutil.rmtree(arguments.output / "unfused", ignore_errors=True)
    with write_directory_atomically(arguments.output / "unfused") as directory:
        write_model(directory, load_file(arguments.output / "lcc.safetensors"), Card(kind="starter"))
    scenes = generate_scenes(load_corpus(arguments), DATA_DIRECTORY, arguments.mixes)
    parts = describe_scenes(arguments.output / "unfused", scenes)
    (arguments.output / "detections.pickle").write_bytes(pickle.dumps(parts))


def build_fusion(arguments: argparse.Namespace) -> None:
    parts, entries = pickle.loads((arguments.output / "detections.pickle").read_bytes()), list_entries(arguments)
    weights = load_file(arguments.output / "lcc.safetensors") | fit_fusion(parts) | select_references(parts)
    settings = {name: getattr(arguments, name) for name in ("tracks", "steps", "batch", "mixes")}
    data = {"datasets": sorted({entry["dataset"] for entry in entries}), "recordings": len(entries)}
    shutil.rmtree(arguments.output / "starter", ignore_errors=True)
    with write_directory_atomically(arguments.output / "starter") as directory:
        write_model(directory, weights, Card(kind="starter", settings=settings, data=data))


def install_model(arguments: argparse.Namespace) -> None:
    shutil.copytree(arguments.output / "starter", STARTER_DIRECTORY, dirs_exist_ok=True)


STAGES = {
    "corpus": build_corpus,
    "lcc": build_lcc,
    "evidence": build_evidence,
    "fusion": build_fusion,
    "install": install_model,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--without", nargs="*", default=[], choices=["nips4b", "nbm"])
    parser.add_argument("--tracks", type=int, default=12_000)
    parser.add_argument("--steps", type=int, default=7_000)
    parser.add_argument("--first-step", type=int, default=0, help="continue `lcc` from its checkpoint of this step")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--mixes", type=int, default=150)
    arguments = parser.parse_args()
    arguments.output = arguments.directory / "-".join(["model", *arguments.without])
    arguments.output.mkdir(parents=True, exist_ok=True)
    for stage in arguments.stages:
        STAGES[stage](arguments)


if __name__ == "__main__":
    main()
