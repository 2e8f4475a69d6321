"""Small surveys whose files and calls are listed in the test, so that expected rates can be computed by hand."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from support.synthetic import QUIET_DB, Stages

from dawnchorus.core.fingerprints import compute_fingerprint
from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.relations import load_relations
from dawnchorus.core.storage.survey import Survey

ROBIN, OWL = "Erithacus rubecula", "Strix aluco"
CRICKET = None  # an unclassified event
BANDS_HZ = {CRICKET: (4900.0, 5100.0), ROBIN: (4200.0, 5800.0), OWL: (600.0, 950.0)}
COORDINATES = {
    "Europe/Zurich": (46.5, 6.1),
    "America/Santiago": (-33.5, -70.6),
    "Asia/Kathmandu": (27.7, 85.3),
    "Arctic/Longyearbyen": (78.2, 15.6),
    None: (None, None),
}
_EVENT_TYPES = dict.fromkeys(("recording_id", "scientific_name"), pl.String) | {"start_s": pl.Float64}


class ExplicitSurvey:
    def __init__(self, root):
        self.root, self.files, self.event_rows, self.window_rows = root, [], [], []

    def add_recording(self, utc, duration_s, calls=(), *, recorder="A", site="Wood", zone="Europe/Zurich", **overrides):
        """Return the new recording's id. A call is its start, or a prefix of (start, species, confidence, channel).

        `dead` maps a channel to its span without signal. `gains_db` maps a band's index to its gain in dB.
        """
        dead, gains_db, channels = (
            overrides.pop("dead", {}),
            overrides.pop("gains_db", {}),
            overrides.get("channels", 1),
        )
        started = utc and datetime.fromisoformat(utc)
        recording_id = compute_fingerprint(utc, duration_s, recorder, calls)
        location = dict(zip(("latitude", "longitude"), COORDINATES[zone], strict=True), timezone=zone, site=site)
        times = {"started_utc": started, "started_clock": started, "is_timed": bool(utc), "clock_rate": 1.0}
        file = {
            "recording_id": recording_id,
            "path": f"/cards/{recording_id}.wav",
            "recorder": recorder,
            "duration_s": float(duration_s),
        }
        self.files.append(file | location | times | {"channels": channels, "sample_rate_hz": 48_000} | overrides)
        self.event_rows += [
            _create_event(recording_id, *(call if isinstance(call, tuple) else (call,))) for call in calls
        ]
        starts = np.arange(0, duration_s, 3.0)
        ends = np.minimum(starts + 3, duration_s)
        noise_db = np.tile([QUIET_DB + gains_db.get(band, 0) for band in range(10)], (len(starts), 1))
        for channel in range(1, channels + 1):
            from_s, to_s = dead.get(channel, (0, 0))
            dead_s = np.clip(np.minimum(ends, to_s) - np.maximum(starts, from_s), 0, None)
            windows = pl.DataFrame(
                {"start_s": starts, "scored_start_s": starts, "usable_s": ends - starts - dead_s, "noise_db": noise_db}
            )
            self.window_rows.append(
                windows.with_columns(recording_id=pl.lit(recording_id), channel=channel, speech=0.0)
            )
        return recording_id

    def add_days(self, first, count, get_calls, get_gains=lambda time: {}, **overrides):
        """Add a one-minute recording at the start of each UTC hour, with `get_calls(time)`."""
        for hours in range(24 * count):
            time = datetime.fromisoformat(first) + timedelta(hours=hours)
            self.add_recording(time.isoformat(), 60, get_calls(time), gains_db=get_gains(time), **overrides)

    def get_events(self, ids):
        rows = [row for row in self.event_rows if row["recording_id"] in ids]
        return pl.DataFrame(rows, infer_schema_length=None) if rows else pl.DataFrame(schema=_EVENT_TYPES)

    def get_windows(self, ids):
        return pl.concat(self.window_rows).filter(pl.col("recording_id").is_in(list(ids)))

    def build_stages(self, files=None):
        recordings = pl.DataFrame(self.files if files is None else files, infer_schema_length=None)
        species = {row["scientific_name"] for row in self.event_rows} - {CRICKET}
        return Stages(recordings, self, expected=tuple(sorted({ROBIN, OWL, *species})))

    def publish_survey(self, files=None):
        return self.build_stages(files).publish_survey(self.root)

    def write_file(self, name, text):
        Survey.open(self.root, create=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def query_rows(self, sql):
        return query_rows(self.root, sql)


def _create_event(recording_id, start_s, species=ROBIN, confidence=0.9, channel=1):
    low_hz, high_hz = BANDS_HZ.get(species, (2000.0, 2500.0))
    box = {"start_s": float(start_s), "end_s": start_s + 0.25, "low_hz": low_hz, "high_hz": high_hz}
    return box | {
        "event_id": compute_fingerprint(recording_id, channel, box, species),
        "recording_id": recording_id,
        "channel": channel,
        "peak_s": start_s + 0.1,
        "peak_hz": (low_hz + high_hz) / 2,
        "snr_db": 20.0,
        "level_db": QUIET_DB + 30,
        "scientific_name": species,
        "confidence": confidence,
    }


def query_rows(root, sql):
    with connect_database(Survey.open(root)) as connection:
        return connection.sql(sql).fetchall()


def query_all_relations(connection):
    """Return every relation's rows, except the times of publication."""
    names = [name for name in load_relations() if name != "runs"]
    columns = {"survey_state": "* EXCLUDE (published_utc)"}
    return {
        name: connection.sql(f"SELECT {columns.get(name, '*')} FROM {name} ORDER BY ALL").fetchall() for name in names
    }


def read_all_relations(root):
    with connect_database(Survey.open(root)) as connection:
        return query_all_relations(connection)
