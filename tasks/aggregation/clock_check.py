"""Detect a wrong clock or UTC offset from songbirds that, on many days, do not start shortly before sunrise."""

import numpy as np
import polars as pl

# Common dawn singers of each continent. Genera known for night song, such as Luscinia and Mimus, are left out.
SONGBIRD_GENERA = """
    Turdus Fringilla Phylloscopus Sylvia Curruca Parus Cyanistes Periparus Poecile Lophophanes Baeolophus Troglodytes
    Regulus Prunella Certhia Sitta Chloris Carduelis Serinus Ficedula Vireo Cardinalis Thryothorus Pipilo Spizella
    Melospiza Junco Piranga Haemorhous Spinus Henicorhina Pheugopedius Cantorchilus Thamnophilus Coereba Saltator
    Pycnonotus Zosterops Prinia Orthotomus Cisticola Camaroptera Apalis Cinnyris Cossypha Copsychus Horornis Garrulax
    Pachycephala Malurus Gerygone Acanthiza Pardalotus Colluricincla Meliphaga Eopsaltria Petroica Anthornis
""".split()  # noqa: SIM905

_MIN_SONGS_PER_DAY = 10
_MIN_DAYS, _MIN_FRACTION, _LONG_RUN_DAYS = 3, 0.7, 7
_DEEP_NIGHT_H, _DEEP_NIGHT_ELEVATION = (-7, -2.25), -12  # from sunrise; earlier hours may hold the dusk chorus
_HIGH_RATE, _LOW_RATE = 0.25, 0.05  # fractions of the day's maximum rate


def find_clock_problems(hours: pl.DataFrame) -> pl.DataFrame:
    """Return `kind` and `message`, without the path of recorders.csv, because the survey may move.

    `hours` is the SQL step songbird_hours: one row per site, recorder and recorded hour, including silent ones.
    """
    hours = hours.drop_nulls("hours_from_sunrise").with_columns(
        rate=pl.col("songs") / pl.col("recorded_s"), lag_h=(pl.col("hours_from_sunrise") + 12) % 24 - 12
    )
    messages = []
    for (site, recorder), days in _flag_suspect_days(hours).group_by("site", "recorder", maintain_order=True):
        suspect = days.filter("is_suspect")
        has_long_run = (suspect["run"].unique_counts() >= _LONG_RUN_DAYS).any()
        if has_long_run or len(suspect) >= max(_MIN_DAYS, _MIN_FRACTION * len(days)):
            onset = _describe_onset(hours.join(suspect, on=["site", "recorder", "date"], how="semi"))
            messages.append(
                f"On {len(suspect)} of {len(days)} days from {suspect['date'].min()!s}, the songbirds of {recorder} at "
                f"{site} start {onset}, and not at dawn. The clock is probably wrong; its times are used as they are. "
                "Check utc_offset and the coordinates here, or correct the clock with clock_shift_s."
            )
    return pl.DataFrame({"kind": ["clock_suspect"] * len(messages), "message": messages}).cast(pl.String)


def _flag_suspect_days(hours: pl.DataFrame) -> pl.DataFrame:
    """Flag a day if its song rate is high in deep night, or near zero in the two hours after sunrise."""
    rate, lag_h = pl.col("rate"), pl.col("lag_h")
    at_night = rate.filter(lag_h.is_between(*_DEEP_NIGHT_H), pl.col("solar_elevation") < _DEEP_NIGHT_ELEVATION).max()
    in_morning = rate.filter(lag_h.is_between(-1, 2))
    is_early = at_night > _HIGH_RATE * rate.max()
    is_late = in_morning.max() < _LOW_RATE * rate.max()
    # A recorder that runs only at night, for flight calls, has no morning to compare with.
    is_suspect = pl.when(lag_h.is_between(0.5, 2).any()).then(is_early.fill_null(False) | is_late)
    days = hours.group_by("site", "recorder", "date").agg(songs=pl.col("songs").sum(), is_suspect=is_suspect)
    days = days.filter(pl.col("songs") >= _MIN_SONGS_PER_DAY).drop_nulls("is_suspect").sort("site", "recorder", "date")
    return days.with_columns(run=pl.col("is_suspect").rle_id())


def _describe_onset(hours: pl.DataFrame) -> str:
    """Describe the hour at which the song rate rises most, from the six hours before it to the three after."""
    bins = np.floor(hours["lag_h"].to_numpy()).astype(int) % 24
    songs, seconds = (np.bincount(bins, hours[name].to_numpy().astype(float), 24) for name in ("songs", "recorded_s"))
    rates = songs / np.maximum(seconds, 1)
    rise = sum(np.roll(rates, -ahead) for ahead in range(3)) - sum(np.roll(rates, back) for back in range(1, 7))
    lag_h = (int(np.argmax(np.where(rates > 0, rise + rates, -np.inf))) + 12) % 24 - 12
    return f"about {abs(lag_h)} h {'before' if lag_h < 0 else 'after'} sunrise" if abs(lag_h) > 1 else "at other hours"
