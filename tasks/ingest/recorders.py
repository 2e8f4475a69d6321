"""Assign recorder names. Without a serial, the name is a file prefix or a directory name, which need not be unique."""

import polars as pl

from dawnchorus.tasks.ingest.card_labels import label_cards

MIN_VALID_YEAR = 2001  # earlier times come from a reset clock, and repeat if it is reset twice
# A name that contains the serial of a Song Meter, an AudioMoth, a Bugg or a BAR-LT identifies one recorder.
_SERIAL_NAME = r"(^|[-_ ])((SM3|S4[AU]|S5A|SM[AMU]|2M[AMU])\d{5}|(?i:[0-9A-F]{16})|0000\d{4})($|[-_ ])|^RPiID-"
_NAME_TIMESTAMP = r"(19|20)\d\d[-_.]?\d\d[-_.]?\d\d([-_ $T]{0,3}\d\d?[-_:.]?\d\d([-_:.]?\d\d\b|\d\d)?)?Z?"


def infer_missing_headers(recordings: pl.DataFrame) -> pl.DataFrame:
    """Copy the serial and offset from sibling files. A Song Meter writes its header last, so power loss omits it."""
    has_serial = pl.col("serial").is_not_null()

    def get_common_value(column: str) -> pl.Expr:
        values = pl.col(column).filter(has_serial)
        return pl.when(values.n_unique() == 1).then(values.first()).over("first_directory", "prefix")

    is_inferred = ~has_serial & pl.col("prefix").is_not_null() & get_common_value("serial").is_not_null()
    inferred_offset_s = pl.when(is_inferred, "is_incomplete").then(get_common_value("stated_offset_s"))
    return recordings.with_columns(
        recorder=pl.when(is_inferred).then(get_common_value("serial")).otherwise("recorder"),
        stated_offset_s=pl.coalesce("stated_offset_s", inferred_offset_s),
    )


def disambiguate_recorders(recordings: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Split a recorder name by model, by card, and by file name. `files` has every copy of the recordings."""
    model = pl.when(pl.col("time_source") == "bext", pl.col("serial").is_null()).then("make")
    recordings = _append_label(recordings, model.drop_nulls().n_unique().over("recorder") > 1, model)
    recordings = _split_by_card(recordings, files)
    # An occasional overlap must not turn every file with a counter in its name into a separate recorder.
    if names := _find_overlapping_recorders(recordings, "name", min_fraction=0.25):
        name_without_time = pl.col("name").str.replace(_NAME_TIMESTAMP, "").str.replace_all(r"[-_ ]{2,}", "_")
        name_label = name_without_time.str.strip_prefix(pl.col("recorder")).str.strip_chars("-_. ")
        recordings = _append_label(recordings, pl.col("recorder").is_in(names), name_label)
    return recordings


def _split_by_card(recordings: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Give each card its own recorder, unless the name is a serial and the cards' recordings do not overlap in time."""
    overlapping = _find_overlapping_recorders(recordings, "first_directory", min_fraction=0)
    is_serial = pl.col("recorder").str.contains(_SERIAL_NAME) | pl.col("make").eq_missing("SoundTrap")
    is_guess = pl.col("serial").is_null() & pl.col("clock_time").is_not_null() & ~is_serial
    candidates = recordings.filter(is_guess.any().over("recorder") | pl.col("recorder").is_in(overlapping))
    candidates = candidates.filter(pl.col("serial").is_null() | pl.col("recorder").is_in(overlapping))
    columns = ("recording_id", "recorder", "first_directory", "first_seen", "is_legacy")
    copies = candidates.select(columns).join(files.select("recording_id", "folder"), on="recording_id")
    copies = copies.drop("recording_id").unique().filter(pl.col("first_directory").n_unique().over("recorder") > 1)
    labels = {
        f"{recorder}\0{directory}": label
        for (recorder,), rows in copies.group_by("recorder")
        for directory, label in label_cards(recorder, rows, is_overlapping=recorder in overlapping).items()
    }
    if not labels:
        return recordings
    key = pl.concat_str("recorder", "first_directory", separator="\0")
    return _append_label(recordings, pl.col("serial").is_null(), key.replace_strict(labels, default=""))


def _append_label(recordings: pl.DataFrame, condition: pl.Expr, label: pl.Expr) -> pl.DataFrame:
    qualified = pl.format("{} ({})", "recorder", label)
    return recordings.with_columns(recorder=pl.when(condition & (label != "")).then(qualified).otherwise("recorder"))


def _find_overlapping_recorders(recordings: pl.DataFrame, column: str, min_fraction: float) -> list[str]:
    """Return recorders of which over `min_fraction` of the recordings mostly overlap one that differs in `column`."""
    start_s = pl.col("clock_time").dt.epoch("ms") / 1000 - pl.col("stated_offset_s").fill_null(0)
    timed = recordings.filter(pl.col("serial").is_null(), pl.col("clock_time").dt.year() >= MIN_VALID_YEAR)
    timed = timed.with_columns(start_s=start_s, end_s=start_s + pl.col("duration_s")).sort("start_s", "recording_id")
    overlap_s = pl.min_horizontal("end_s", pl.col("end_s").shift()) - pl.col("start_s")
    is_overlapping = overlap_s > pl.min_horizontal("duration_s", pl.col("duration_s").shift()) / 2
    is_overlapping &= pl.col(column) != pl.col(column).shift()
    fractions = timed.group_by("recorder", "track").agg(fraction=is_overlapping.sum() / pl.len())
    return fractions.filter(pl.col("fraction") > min_fraction)["recorder"].to_list()
