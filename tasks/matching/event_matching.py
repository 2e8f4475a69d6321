"""Align the clocks of a site's recorders, then match the events of each group's microphones."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from dawnchorus.core.storage.ridge_layout import FIELD_COUNT, SLICE_COUNT
from dawnchorus.tasks.matching.clock_probes import Track
from dawnchorus.tasks.matching.clustering import cluster_events
from dawnchorus.tasks.matching.recorder_groups import ClockChain, group_tracks
from dawnchorus.tasks.matching.similarity import MIN_STEP_S, EventArrays
from dawnchorus.tasks.matching.timeline import compute_max_delays_s

CONFIDENCE_PRIORITY_DB = 20.0  # birds are better probes than raindrops, which only one microphone records
REPORT_INTERVAL_S = 3600.0


def match_site(channels: pl.DataFrame, events: pl.DataFrame, spacing_m: float) -> tuple:
    """Return `events` with `sound` (its anchor's row) and `aligned_s`, each recording's group, and CLOCK_OFFSETS rows.

    `events` have `microphone`, `time_s`, `strength_db` and `confidence`, and are sorted by time.
    """
    arrays = EventArrays(
        start_s=events["time_s"].to_numpy().copy(),
        length_s=np.maximum((events["end_s"] - events["start_s"]).to_numpy(), MIN_STEP_S),
        ridge=np.frombuffer(b"".join(events["shape"].to_list()), np.uint8).reshape(
            len(events), FIELD_COUNT, SLICE_COUNT
        ),
        **{name: events[name].to_numpy() for name in ("low_hz", "high_hz", "snr_db", "strength_db", "microphone")},
    )
    priority_db = arrays.strength_db + CONFIDENCE_PRIORITY_DB * events["confidence"].to_numpy()
    microphones = channels.sort("microphone", "is_synchronized").unique("microphone", keep="first", maintain_order=True)
    tables = channels.filter(channel=1).sort("from_s", "recording_id").partition_by("track")
    files = {table["track"][0]: table for table in tables}
    rows = _group_rows(microphones["track"], arrays.microphone)
    tracks = {key: Track(arrays.take(rows[key]), priority_db[rows[key]], _get_spans_s(files[key])) for key in files}
    chains = {name: ClockChain(name) for name in tracks}
    for _, comparable in channels.filter(pl.col("track").n_unique().over("time_base") > 1).group_by("time_base"):
        chains |= group_tracks(tracks, comparable, spacing_m)

    groups, offsets = [], list[dict[str, Any]]()
    for name, table in files.items():
        chain, spans_s = chains[name], tracks[name].files_s
        arrays.start_s[rows[name]] += chain.compute_offsets(arrays.start_s[rows[name]])
        offsets_s = pl.Series(chain.compute_offsets(spans_s.mean(axis=1)))
        groups.append(table.select("recording_id", group_id=pl.lit(chain.reference), offset_s=offsets_s))
        if chain.fits:
            offsets.extend(_report_offsets(table, chain, files[chain.reference]["recorder"][0]))

    microphones = microphones.with_columns(group_id=pl.Series([chains[key].reference for key in microphones["track"]]))
    sounds, rows = np.arange(len(events)), _group_rows(microphones["group_id"], arrays.microphone)
    for (group,), members in microphones.filter(pl.len().over("group_id") > 1).group_by("group_id"):
        selected = arrays.take(rows[group])
        selected = selected._replace(microphone=np.searchsorted(members["microphone"].to_numpy(), selected.microphone))
        sounds[rows[group]] = rows[group][cluster_events(selected, compute_max_delays_s(members, spacing_m))]
    return events.with_columns(sound=sounds, aligned_s=arrays.start_s), pl.concat(groups), offsets


def _group_rows(microphone_labels: pl.Series, microphone: np.ndarray) -> dict[Any, np.ndarray]:
    """Return, for each label, the sorted indices of the events whose `microphone` has it."""
    labels, codes = np.unique(microphone_labels.to_list(), return_inverse=True)
    codes = codes.astype(np.min_scalar_type(len(labels)))[microphone]
    ends = np.cumsum(np.bincount(codes, minlength=len(labels)))
    return dict(zip(labels.tolist(), np.split(np.argsort(codes, kind="stable"), ends[:-1]), strict=True))


def _get_spans_s(files: pl.DataFrame) -> np.ndarray:
    return np.column_stack([files["from_s"].to_numpy(), np.maximum.accumulate(files["to_s"].to_numpy())])


def _report_offsets(files: pl.DataFrame, chain: ClockChain, reference: str) -> Iterator[dict[str, Any]]:
    """Yield a row for each clock hour in which the track recorded, timed at the median of its recorded minutes."""
    times_s = np.concatenate([np.arange(from_s, max(to_s, from_s + 1), 60) for from_s, to_s in _get_spans_s(files)])
    times_s.sort()
    first, drift_ppm = files.row(0, named=True), _estimate_drift_ppm(times_s, chain)
    for hour_s in np.split(times_s, np.flatnonzero(np.diff(times_s // REPORT_INTERVAL_S)) + 1):
        yield {
            "recorder": first["recorder"],
            "reference": reference,
            "time": first["started_clock"] + timedelta(seconds=round(hour_s[len(hour_s) // 2] - first["from_s"])),
            "offset_s": round(float(np.median(chain.compute_offsets(hour_s))), 2),
            "drift_ppm": drift_ppm,
            "quality": round(min(fit.quality for fit in chain.fits), 3),
            "shared": round(chain.fits[0].shared, 3),
        }


def _estimate_drift_ppm(times_s: np.ndarray, chain: ClockChain) -> float | None:
    """Return the offset's median slope over a third of the recorded time, which is robust to a clock reset."""
    lag = len(times_s) // 3
    if not lag or np.ptp(times_s) < 6 * REPORT_INTERVAL_S:  # offsets have a resolution of 0.1 s
        return None
    offsets_s = chain.compute_offsets(times_s)
    slopes = (offsets_s[lag:] - offsets_s[:-lag]) / np.maximum(times_s[lag:] - times_s[:-lag], 1)
    return round(1e6 * float(np.median(slopes)), 1)
