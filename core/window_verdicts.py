"""Tell a verdict on a time window, as BirdNET gives them, from a verdict on the box around one sound."""

import polars as pl

WINDOW_S = 3.0  # BirdNET's; merged windows last a multiple of it
_MAX_ROUNDING_ERROR_S = 1e-6

_window_count = (pl.col("end_s") - pl.col("start_s")) / WINDOW_S
_has_window_duration = (_window_count - _window_count.round().clip(1)).abs() < _MAX_ROUNDING_ERROR_S
# Several birds can sing in a window, so its verdict judges only its own species. Our boxes never start at 0 Hz, and a
# verdict from the review page has a stratum. The duration identifies a window with a band-pass filter's band.
IS_WINDOW_VERDICT = (
    pl.col("verdict").is_not_null()
    & pl.col("stratum").is_null()
    & ((pl.col("low_hz").fill_null(0) == 0) | _has_window_duration.fill_null(True))
)
