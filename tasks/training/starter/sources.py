"""Write the corpus from the public recordings. Only training material is read."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import librosa
import numpy as np
import polars as pl
import soundfile
import soxr

from dawnchorus.core.boxes import NOTE_GAP_S, join_notes
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.models.backbones.base import Backbone
from dawnchorus.models.lcc.grid import BIN_HZ, HOP_S, MAX_HZ
from dawnchorus.tasks.training.clips import BOX
from dawnchorus.tasks.training.starter import corpus
from dawnchorus.tasks.training.starter.corpus import BACKGROUND, BIRD, NON_BIRD, RATE_HZ

VALIDATION_DIVISOR = 6  # one recording in this many is held out from the LCC
FOCAL_SETS = ("focal-europe", "focal-puerto-rico", "focal-world")
VOICED_NON_BIRDS = ("baby-cry", "dog-bark", "person-sneeze")
FOREGROUND_RANGE_DB = 14.0  # a focal recording's subject is within this range of its loudest sound


def write_corpus(data_directory: Path, output_directory: Path, backbone: Backbone) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    entries = []
    for index, (path, kind, labels) in enumerate(_list_sources(data_directory)):
        samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        samples = soxr.resample(samples[:, 0] - samples[:, 0].mean(), rate_hz, RATE_HZ)
        samples *= 0.5 / np.abs(samples).max()
        name = path.relative_to(data_directory)
        if isinstance(labels, str):
            labels = find_foreground(samples, labels if kind == BIRD else None)
            labels = _drop_other_species(samples, labels, backbone) if kind == BIRD else labels
        file = f"{index}.ogg"
        with soundfile.SoundFile(output_directory / file, "w", RATE_HZ, 1, compression_level=0.35) as output:
            for start in range(0, len(samples), RATE_HZ):  # libsndfile's Vorbis encoder overflows its stack on more
                output.write(samples[start : start + RATE_HZ])
        entry = {"file": file, "name": name.as_posix(), "dataset": name.parts[0], "kind": kind, "labels": labels}
        is_validation = zlib.crc32(path.name.encode()) % VALIDATION_DIVISOR == 0
        entries.append(entry | {"is_validation": is_validation, "is_clean": name.parts[0] == "songs"})
    (output_directory / corpus.INDEX_FILE).write_text(json.dumps(entries), encoding="utf-8")


def read_split(data_directory: Path, dataset: str) -> pl.DataFrame:
    """Return the training labels of NIPS4B or NBM, with notes joined into vocalizations."""
    edges = dict.fromkeys(("low_hz", "high_hz"), pl.Float64)
    labels = pl.read_csv(data_directory / dataset / "train.csv", schema_overrides=edges)
    return join_notes(labels, ["file", "label"])


def find_foreground(samples: np.ndarray, species: str | None) -> list[dict]:
    """Return model-labelled intervals for the loudest source in a recording."""
    _, power, noise = corpus.measure_spectrum(samples)
    excess = power * (power > 12 * noise)
    excess[:, : round(200 / BIN_HZ)] = 0
    level = excess.max(axis=1)
    if not level.any():
        return []
    reference = np.quantile(level[level > 0], 0.97)
    active = np.flatnonzero(level >= reference * librosa.db_to_power(-FOREGROUND_RANGE_DB - 4))
    runs = np.split(active, np.flatnonzero(np.diff(active) * HOP_S > NOTE_GAP_S) + 1)
    strong = [run for run in runs if len(run) > 2 and level[run].max() >= reference * 10 ** (-FOREGROUND_RANGE_DB / 14)]
    return [_create_label((run[0] * HOP_S, (run[-1] + 1) * HOP_S, 200, MAX_HZ), species, 22) for run in strong]


def _create_label(box: tuple[float, float, float, float], species: str | None, range_db: float) -> dict:
    return dict(zip(BOX, box, strict=True)) | {"species": species, "range_db": range_db}


def _drop_other_species(samples: np.ndarray, labels: list[dict], backbone: Backbone) -> list[dict]:
    """Drop the labels whose sound the backbone clearly assigns to another species."""
    retained = []
    for label, cut in zip(labels, corpus.extract_cuts(samples, labels), strict=True):
        if cut is None:
            continue
        if (index := backbone.label_indices.get(label["species"])) is not None:
            clean = soxr.resample(cut.samples, RATE_HZ, backbone.sample_rate_hz)
            length = round(backbone.window_s * backbone.sample_rate_hz)
            window = np.random.default_rng(0).standard_normal(length, np.float32) * np.abs(clean).max() * 0.003
            window[max(length - len(clean), 0) // 2 :][: len(clean)] += clean[:length]
            logits = backbone.run_inference([window]).logits[0]
            if logits[backbone.is_bird].max() > max(logits[index] + 3, 0):
                continue
        retained.append(label)
    return retained


def _list_sources(data_directory: Path) -> Iterator[tuple[Path, str, list[dict] | str]]:
    """Yield each file with its kind and its labels, or with the name of its subject where it has no labels."""
    for row in pl.read_csv(data_directory / "songs/labels.csv").iter_rows(named=True):
        species = None if row["label"] == UNKNOWN else row["label"]
        yield data_directory / "songs" / row["file"], BIRD, [{"species": species}]
    for dataset in FOCAL_SETS:
        for file, species in pl.read_csv(data_directory / dataset / "recordings.csv").select("file", "label").rows():
            yield data_directory / dataset / file, BIRD, species
    for dataset in ("nbm", "nips4b"):
        for (file,), rows in read_split(data_directory, dataset).group_by("file", maintain_order=True):
            is_birdless = (rows["label"] == NOISE).all()
            yield data_directory / dataset / str(file), BACKGROUND if is_birdless else BIRD, _convert_labels(rows)
    for path in sorted([*data_directory.glob("no-birds/*/1-*"), *data_directory.glob("no-birds/field/*")]):
        yield (path, NON_BIRD, NOISE) if path.parent.name in VOICED_NON_BIRDS else (path, BACKGROUND, [])


def _convert_labels(rows: pl.DataFrame) -> list[dict]:
    """Return the labels that no other overlaps in time, since those can be cut out."""
    labels = []
    for row in rows.filter(~pl.col("label").is_in([NOISE, UNKNOWN])).iter_rows(named=True):
        others = rows.filter(pl.col("start_s") < row["end_s"], pl.col("end_s") > row["start_s"])
        if others.filter(pl.col("label") != NOISE).height == 1 and (row["low_hz"] is not None or others.height == 1):
            box = row["start_s"], row["end_s"], row["low_hz"] or 400, row["high_hz"] or MAX_HZ
            labels.append(_create_label(box, row["label"], range_db=20))
    return labels
