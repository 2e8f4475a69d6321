"""Read labelled audio one clip at a time, and augment clips."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import soxr

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ
from dawnchorus.core.audio.reader import open_audio
from dawnchorus.core.audio.resampling import read_resampled_segment
from dawnchorus.core.boxes import join_notes
from dawnchorus.core.errors import AudioError
from dawnchorus.core.storage.clip_files import list_review_clips
from dawnchorus.core.storage.schemas import NOISE, UNKNOWN
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.simulate import noise, propagate_sound

BOX = ("start_s", "end_s", "low_hz", "high_hz")
WHOLE_RECORDING_CLIP_S = 30  # long enough to distinguish the foreground bird from background birds
POINT_S = 0.1  # the duration of a point label
SPEED_RANGE = 0.05  # birds of one species differ by about this much
NOISE_GENERATORS = (
    noise.generate_background,
    noise.generate_background,
    noise.generate_wind,
    noise.generate_rain,
    noise.generate_insect_chorus,
)


@dataclass(frozen=True)
class Calls:
    boxes: np.ndarray  # [n, BOX]; the band is NaN where the label has none
    species: np.ndarray  # or NOISE, or UNKNOWN
    call_type: np.ndarray
    is_not: np.ndarray  # the verdict is only that it is not this species
    is_window: np.ndarray  # the verdict is on a time window, in which other species may sing too

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def has_species(self) -> np.ndarray:
        return np.isin(self.species, [NOISE, UNKNOWN], invert=True)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__dataclass_fields__))

    def transform_boxes(self, delay_s: float, speed: float = 1.0) -> Self:
        """Return the calls as they are when the audio is played `speed` times as fast, and then delayed."""
        return replace(self, boxes=self.boxes * [1 / speed, 1 / speed, speed, speed] + [delay_s, delay_s, 0, 0])

    def crop_boxes(self, start_s: float, end_s: float) -> Self:
        """Return the calls that overlap the interval, clipped to it, with times that count from `start_s`."""
        calls = self.take((self.boxes[:, 1] > start_s + 0.005) & (self.boxes[:, 0] < end_s - 0.005))
        return replace(calls, boxes=np.hstack([calls.boxes[:, :2].clip(start_s, end_s) - start_s, calls.boxes[:, 2:]]))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    @classmethod
    def from_species(cls, boxes: np.ndarray, species: np.ndarray) -> Self:
        return cls(boxes, species.astype(object), np.full(len(boxes), None), *np.zeros((2, len(boxes)), bool))

    @classmethod
    def from_duration(cls, species: str, duration_s: float) -> Self:
        return cls.from_species(np.array([[0, duration_s, np.nan, np.nan]]), np.array([species]))

    @classmethod
    def from_labels(cls, labels: pl.DataFrame) -> Self:
        """Join labels on notes into whole vocalizations."""
        is_window = labels.get_column("is_window", default=False)
        labels = labels.with_columns(pl.col(BOX).cast(pl.Float64), is_window=is_window)
        is_noise = pl.col("label") == NOISE  # joining would merge a span of noise with the boxes of noise in it
        vocalizations = join_notes(labels.filter(~is_noise), ["label", "call_type", "is_not", "is_window"])
        labels = pl.concat([vocalizations, labels.filter(is_noise)])
        boxes = labels.select(BOX).to_numpy().copy()
        is_point = boxes[:, 1] <= boxes[:, 0]
        boxes[is_point, :2] += [-POINT_S / 2, POINT_S / 2]
        species, call_type = (np.array(labels[name].to_list(), object) for name in ("label", "call_type"))
        return cls(boxes, species, call_type, labels["is_not"].to_numpy(), labels["is_window"].to_numpy())


@dataclass(frozen=True)
class Clip:
    recording: str  # clips of one recording stay on one side of every split
    samples: np.ndarray
    top_hz: float
    calls: Calls  # times count from the clip's start
    is_exhaustive: bool
    present: tuple[str, ...] = ()  # species that the whole recording is labelled with

    @property
    def duration_s(self) -> float:
        return len(self.samples) / SAMPLE_RATE_HZ


def read_clips(labels: pl.DataFrame, length_s: int, errors: list[str], max_empty: float = math.inf) -> Iterator[Clip]:
    """Yield each labelled channel in clips of about `length_s`. An unreadable file adds a message to `errors`.

    Clips without a timed label are useful only if the labels are exhaustive or for the whole recording. At most
    `max_empty` of them are read from a file.
    """
    for rows in labels.partition_by("recording", "channel"):
        try:
            yield from _read_file_clips(rows, length_s, max_empty)
        except AudioError as error:
            errors.append(f"{rows['path'][0]}: {error.message}")


def read_review_clips(survey: Survey, labels: pl.DataFrame) -> Iterator[Clip]:
    """Yield the clips that the review stored for these labels."""
    for rows in labels.drop_nulls(["recording_id", "start_s"]).partition_by("recording_id", "channel"):
        calls, (recording_id, channel) = Calls.from_labels(rows), rows.select("recording_id", "channel").row(0)
        for path, start_s, end_s in list_review_clips(survey, recording_id, channel):
            with suppress(AudioError):
                segment = read_resampled_segment(str(path), 0, end_s - start_s)
                yield Clip(recording_id, segment.samples[0], segment.top_hz, calls.crop_boxes(start_s, end_s), False)


def _read_file_clips(labels: pl.DataFrame, length_s: int, max_empty: float) -> Iterator[Clip]:
    recording, recording_id, path, channel = labels.select("recording", "recording_id", "path", "channel").row(0)
    with open_audio(path, recording_id) as audio:
        duration_s, channels = audio.frames / audio.sample_rate_hz, audio.channels
    if channel > channels:
        raise AudioError("labels", f"Its labels name channel {channel}, but it has {channels}. Correct the labels.")
    calls = Calls.from_labels(labels.drop_nulls("start_s"))
    if len(calls) and calls.boxes[:, 0].min() >= duration_s:
        raise AudioError("labels", f"All its labels lie past its end at {duration_s:.1f} s. Check their file name.")
    present = tuple(labels.filter(pl.col("start_s").is_null())["label"].unique().sort())
    if present == (NOISE,):
        calls, present = Calls.concatenate([calls, Calls.from_duration(NOISE, duration_s)]), ()
    exhaustive = bool(labels["is_exhaustive"].any())
    length_s = max(length_s, WHOLE_RECORDING_CLIP_S) if present else length_s
    starts = range(0, max(int(duration_s - length_s / 2), 1), length_s)
    spans = list(zip(starts, [*starts[1:], duration_s], strict=True))
    empty = [span for span in spans if not len(calls.crop_boxes(*span))]
    selected = empty[:: max(math.ceil(len(empty) / max_empty), 1)] if exhaustive or present else []
    for start_s, end_s in sorted(set(spans) - set(empty) | set(selected)):
        segment = read_resampled_segment(path, start_s, end_s)
        if segment.samples.shape[1]:
            samples, cropped = segment.samples[channel - 1].copy(), calls.crop_boxes(start_s, end_s)
            yield Clip(recording, samples, segment.top_hz, cropped, exhaustive and not present, present)


def augment_clip(clip: Clip, rng: np.random.Generator) -> Clip:
    """Return `clip` with a random pitch, distance and noise."""
    speed, delay = 1 + rng.uniform(-SPEED_RANGE, SPEED_RANGE), int(rng.integers(SAMPLE_RATE_HZ))
    samples = soxr.resample(clip.samples, SAMPLE_RATE_HZ * speed, SAMPLE_RATE_HZ, "MQ")
    if rng.random() < 0.5:
        samples = propagate_sound(samples, rng.uniform(5, 60), rng, reverb_s=rng.uniform(0, 0.6))[: len(samples)]
    level = _measure_background(samples) * 10 ** (rng.uniform(-6, 10) / 20)
    samples = np.pad(samples, (delay, 0))  # shifts the calls relative to the backbone's windows
    generate_noise = NOISE_GENERATORS[rng.integers(len(NOISE_GENERATORS))]
    added = np.resize(generate_noise(len(samples) / SAMPLE_RATE_HZ, rng), len(samples))
    samples = samples + added * np.float32(level / np.diff(added).std())
    return replace(clip, samples=samples, calls=clip.calls.transform_boxes(delay / SAMPLE_RATE_HZ, speed))


def _measure_background(samples: np.ndarray) -> float:
    """Return the level of the quieter frames. Differencing attenuates rumble."""
    deltas = np.diff(samples, prepend=0)
    frames = deltas[: len(deltas) // 1024 * 1024].reshape(-1, 1024) if len(deltas) >= 1024 else deltas[None]
    return float(max(np.quantile(frames.std(axis=1), 0.25), 1e-3 * deltas.std(), 1e-9))
