"""Constants and distances that several stages share."""

import numpy as np
import polars as pl

type Position = tuple[float, float]  # latitude and longitude

SPEED_OF_SOUND_M_PER_S = 343.0
EVENT_TIME_TOLERANCE_S = 0.03  # error of an event's measured time
MIN_LOCATING_MICROPHONES = 4  # three give a solution for any delays, which leaves no residual to validate it
POSITION_COLUMNS = ("x_m", "y_m", "z_m")
LOCATION_COLUMNS = (*POSITION_COLUMNS, "error_m")
_EARTH_RADIUS_KM = 6_371


def compute_distances_m(points_m: np.ndarray) -> np.ndarray:
    """Return pairwise distances of [n, 3] points, NaN where x or y is unknown. An unknown z adds no distance."""
    differences_m = points_m[:, None] - points_m[None]
    differences_m[..., 2] = np.nan_to_num(differences_m[..., 2])
    return np.linalg.norm(differences_m, axis=-1)


def compute_distance_km(
    latitude: pl.Expr, longitude: pl.Expr, other_latitude: pl.Expr, other_longitude: pl.Expr
) -> pl.Expr:
    """Return the great-circle distance, by the haversine formula."""
    differences = (latitude - other_latitude, longitude - other_longitude)
    north, east = ((degrees.radians() / 2).sin() ** 2 for degrees in differences)
    haversine = north + east * latitude.radians().cos() * other_latitude.radians().cos()
    return 2 * _EARTH_RADIUS_KM * haversine.clip(0, 1).sqrt().arcsin()


def format_position(position: Position) -> str:
    return f"{position[0]:g}, {position[1]:g}"
