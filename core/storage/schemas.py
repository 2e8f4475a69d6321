"""The tables that one stage passes to the next. The relations that users see are in `sql/`."""

import pyarrow as pa

from dawnchorus.core.audio.constants import NOISE_BAND_EDGES_HZ

TEXT, REAL, SINGLE, TIME = pa.string(), pa.float64(), pa.float32(), pa.timestamp("us")

# One row per usable audio file, from its header and name alone.
RECORDINGS = pa.schema(
    {
        "recording_id": TEXT,
        "path": TEXT,  # absolute, where it was last seen
        "recorder": TEXT,
        "make": TEXT,
        "clock_time": TIME,  # the recorder's clock time at the first sample
        "stated_offset_s": pa.int32(),  # that clock's offset from UTC, where the file states it
        "time_source": TEXT,
        "duration_s": REAL,
        "sample_rate_hz": pa.int32(),
        "channels": pa.int16(),
        "track": pa.int16(),  # the recorder's input on channel 1, where a take is split into several files
        "stated_latitude": REAL,
        "stated_longitude": REAL,
        "is_synchronized": pa.bool_(),  # the file states that GPS disciplined its clock
        "battery_v": REAL,
        "temperature_c": REAL,
    }
)

# The same rows with the metadata of `recorders.csv`. Second `s` of a file lies `s * clock_rate` after its start.
RECORDINGS_WITH_METADATA = pa.schema(
    [
        *RECORDINGS,
        ("site", TEXT),
        ("latitude", REAL),
        ("longitude", REAL),
        ("timezone", TEXT),  # the site's IANA zone
        ("started_clock", TIME),  # `clock_time` with shift and drift corrected
        ("started_utc", TIME),  # null where the clock's offset is unknown
        ("clock_rate", REAL),
        ("is_timed", pa.bool_()),  # false excludes it from the hourly tables
    ]
)

# One row per recording and channel.
MICROPHONES = pa.schema(
    {"recording_id": TEXT, "channel": pa.int16(), "microphone": TEXT, "x_m": REAL, "y_m": REAL, "z_m": REAL}
)

PROBLEMS = pa.schema({"path": TEXT, "kind": TEXT, "message": TEXT})

# One row per time-frequency event. It holds no path, site or clock time, so these can change.
EVENTS = pa.schema(
    {
        "event_id": TEXT,
        "recording_id": TEXT,
        "channel": pa.int16(),
        "start_s": REAL,
        "end_s": REAL,
        "low_hz": SINGLE,
        "high_hz": SINGLE,
        "snr_db": SINGLE,
        "peak_s": REAL,
        "peak_hz": SINGLE,
        "level_db": SINGLE,
        "is_cut": pa.bool_(),
        "shape": pa.binary(),  # a thumbnail of the patch, so that matching works without the features
        "detection_id": TEXT,  # null where it is part of no vocalization
    }
)
MEASURES = tuple(EVENTS.names[3:-2])

# One row per whole vocalization on one channel. `event_id` is its strongest event, and identifies it.
DETECTIONS = pa.schema(list(EVENTS)[:-2])
DETECTION_PREFIX = "d"  # detection_id is this prefix plus that event_id

# One row per channel and 3 s step of a file; the last may be shorter.
WINDOWS = pa.schema(
    {
        "recording_id": TEXT,
        "channel": pa.int16(),
        "start_s": REAL,
        "scored_start_s": REAL,  # BirdNET's last window ends with the file, because padding distorts its scores
        "usable_s": SINGLE,  # recording effort: padding, dead channels and lost audio count as 0
        "clipped_share": SINGLE,
        "speech": SINGLE,
        "noise_db": pa.list_(SINGLE, len(NOISE_BAND_EDGES_HZ) - 1),
        "scores": pa.list_(pa.struct({"scientific_name": TEXT, "confidence": SINGLE})),  # BirdNET's raw scores
    }
)

# Up to three rows per detection, for its top species in the whole taxonomy; none where it is unclassified.
NAMES = pa.schema(
    {
        "event_id": TEXT,
        "recording_id": TEXT,
        "rank": pa.int8(),  # 1 is the best
        "scientific_name": TEXT,
        "call_type": TEXT,
        "confidence": SINGLE,
    }
)

# One row per labelled call. With no times it labels the whole recording; frequencies are optional.
LABELS = pa.schema(
    {
        "path": TEXT,
        "channel": pa.int16(),
        "start_s": REAL,
        "end_s": REAL,
        "low_hz": REAL,
        "high_hz": REAL,
        "label": TEXT,  # a scientific name, a custom label, NOISE or UNKNOWN
        "call_type": TEXT,
    }
)
NOISE = "Noise"  # no bird
UNKNOWN = "Unknown"  # an unidentified sound; it is neither a positive nor a negative
