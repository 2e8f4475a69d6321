"""Find the time-frequency events in one channel."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dawnchorus.core.audio.constants import NOISE_BAND_EDGES_HZ, SAMPLE_RATE_HZ, TOP_HZ
from dawnchorus.core.audio.stft import FRAME_SAMPLES
from dawnchorus.core.settings import ExtractorSettings
from dawnchorus.tasks.detection.events import background
from dawnchorus.tasks.detection.events.background import BIN_HZ, FRAMES_PER_S, HOP_SAMPLES, Spectrogram, convert_to_dbfs
from dawnchorus.tasks.detection.events.grouping import group_regions
from dawnchorus.tasks.detection.events.measurement import IMPULSIVENESS, MEASURE_COUNT, PATCH_SHAPE, measure_events
from dawnchorus.tasks.detection.events.parameters import Parameters
from dawnchorus.tasks.detection.events.ratio_map import ROW_HZ, compute_ratio_map, find_segment_boundaries
from dawnchorus.tasks.detection.events.watershed import find_regions

# An event ends at a segment boundary at most 4 s past its chunk, and the background there needs almost 2 s more.
MARGIN_S = 6
FRAME_LEAD_SAMPLES = (FRAME_SAMPLES - HOP_SAMPLES) // 2  # a frame represents the hop at its centre
MIN_SNR_DB = -20.0
_NOISE_BAND_BINS = np.ceil(np.array(NOISE_BAND_EDGES_HZ) / BIN_HZ).astype(int)


@dataclass(frozen=True)
class Events:
    """Columns with one row per event, and the background per second. Times count from the start of the file."""

    start_s: np.ndarray
    end_s: np.ndarray
    low_hz: np.ndarray
    high_hz: np.ndarray
    snr_db: np.ndarray  # of the peak
    peak_s: np.ndarray  # the energy centroid
    peak_hz: np.ndarray  # the frequency with the highest ratio to the background
    level_db: np.ndarray  # mean over the duration, dBFS
    is_cut: np.ndarray  # the event touches the start or end of the file
    patch: np.ndarray  # uint8 [events, *PATCH_SHAPE]: dB above the background times PATCH_UNITS_PER_DB
    noise_db: np.ndarray  # [seconds, bands of NOISE_BAND_EDGES_HZ], dBFS

    def __len__(self) -> int:
        return len(self.start_s)


def find_events(samples: np.ndarray, settings: ExtractorSettings) -> Events:
    """Return the events of a whole file of 48 kHz samples."""
    spectrogram = background.estimate_background(samples, lowest_hz=settings.lowest_hz, top_hz=TOP_HZ)
    return extract_events(spectrogram, settings)


def extract_events(
    spectrogram: Spectrogram, settings: ExtractorSettings, offset_s: float = 0, span_s: tuple = (0, math.inf)
) -> Events:
    """Return the events that start within `span_s`, in order. `spectrogram` begins `offset_s` into its file.

    Chunks give exactly the whole file's events if they start on multiples of 3 s and have MARGIN_S on each side.
    """
    power, cells, noise, whitening, sample_count, top_hz = spectrogram
    parameters = Parameters(float(settings.threshold_db), float(settings.splitting), float(settings.join_gap_s))
    from_s, to_s = max(span_s[0] - offset_s, 0), min(span_s[1] - offset_s, sample_count / SAMPLE_RATE_HZ)
    segments = [(np.empty((0, 4), np.int64), np.empty((0, MEASURE_COUNT)), np.empty((0, *PATCH_SHAPE), np.uint8))]
    for first, end in pairwise(find_segment_boundaries(cells, whitening, len(power)).tolist()):
        if end / FRAMES_PER_S > from_s - 0.1 and first / FRAMES_PER_S < to_s + 0.1:
            segments.append(_extract_segment(spectrogram, first, end, parameters))
    boxes, measures, patches = (np.concatenate(column) for column in zip(*segments, strict=True))

    offset = round(offset_s * SAMPLE_RATE_HZ)
    times_s = (offset + (boxes[:, :2] * HOP_SAMPLES + FRAME_LEAD_SAMPLES).clip(0, sample_count)) / SAMPLE_RATE_HZ
    bands_hz = (boxes[:, 2:] * ROW_HZ - BIN_HZ / 2).clip([BIN_HZ, 2 * BIN_HZ], [top_hz - BIN_HZ, top_hz])
    order = np.lexsort((bands_hz[:, 0], times_s[:, 0]))
    order = order[(times_s[order, 0] >= span_s[0]) & (times_s[order, 0] < span_s[1])]
    start_s, end_s, low_hz, high_hz = np.ascontiguousarray(np.hstack([times_s, bands_hz])[order].T)
    peak_ratio, mean_power, centre_frame, peak_bin, _ = np.ascontiguousarray(measures[order].T)
    centre_sample = np.rint(centre_frame * HOP_SAMPLES) + FRAME_SAMPLES // 2
    noise = noise[math.floor(from_s) : max(math.ceil(to_s), 0)]
    return Events(
        start_s=start_s,
        end_s=end_s,
        low_hz=low_hz.astype(np.float32),
        high_hz=high_hz.astype(np.float32),
        snr_db=(10 * np.log10(np.maximum(peak_ratio, 10 ** (MIN_SNR_DB / 10)))).astype(np.float32),
        peak_s=((offset + centre_sample) / SAMPLE_RATE_HZ).clip(start_s, end_s),
        peak_hz=(peak_bin * BIN_HZ).clip(low_hz, high_hz).astype(np.float32),
        level_db=convert_to_dbfs(mean_power),
        is_cut=(boxes[order, 0] == 0) | (boxes[order, 1] == len(power)),
        patch=patches[order],
        noise_db=convert_to_dbfs(np.add.reduceat(noise, _NOISE_BAND_BINS, axis=1)[:, :-1]),
    )


def _extract_segment(spectrogram: Spectrogram, first: int, end: int, parameters: Parameters) -> tuple:
    """Return the boxes (in spectrogram frames), measures and patches of the events in frames `first` to `end`."""
    ratio = compute_ratio_map(spectrogram.power, spectrogram.whitening, first, end)
    boxes, labels = group_regions(ratio, *find_regions(ratio, parameters), parameters)
    measures, patches = measure_events(spectrogram.power, spectrogram.whitening, first, ratio, boxes, labels)
    boxes[:, :2] += first - 1
    selected = np.flatnonzero(measures[:, IMPULSIVENESS] < parameters.max_impulsiveness)
    return boxes[selected], measures[selected], patches[selected]
