"""Match the rows of `recorders.csv` to recordings by recorder and directory, ignoring dates."""

from pathlib import PureWindowsPath

import polars as pl

from dawnchorus.core.recorder_names import is_qualified_form, split_recorder_name

# The specificity of a match, to which the depth of the row's `folder` is added.
BY_DIRECTORY, BY_SHARED_NAME, BY_NAME = 0, 1_000, 2_000
_BY_FORMER_NAME = 1_500


def match_rows(recordings: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Return recording_id, line, specificity, and `new_name` where the row names the only recorder in a directory."""
    recorders = recordings["recorder"].unique().to_list()
    path = pl.col("path").str.replace_all("\\", "/", literal=True).str.to_lowercase()
    base_names = {name: split_recorder_name(name)[0] for name in recorders}
    files = recordings.select(
        "recording_id",
        path=path,
        file_name=path.str.extract(r"([^/]*)$"),
        full_name=pl.col("recorder").replace({name: _normalize_name(name) for name in recorders}),
        base_name=pl.col("recorder").replace({name: _normalize_name(base_names[name]) for name in recorders}),
    )
    lookups = {
        BY_NAME: files.partition_by("full_name", as_dict=True),
        BY_SHARED_NAME: files.partition_by("base_name", as_dict=True),
    }
    matches = [_create_matches(files.clear(), 0, 0)]
    for line, recorder, directory in rows.select("line", "recorder", "folder").iter_rows():
        key, parts = (_normalize_name(recorder or ""),), _split_directory(directory or "")
        by_name = [
            _create_matches(_filter_by_directory(lookup[key], parts), line, specificity + len(parts))
            for specificity, lookup in lookups.items()
            if key in lookup
        ]
        if not by_name and (names := [name.casefold() for name in recorders if is_qualified_form(name, key[0])]):
            # Another card lengthened the label, as from "Swift (north)" to "Swift (may/north)".
            relabelled = _filter_by_directory(files.filter(pl.col("full_name").is_in(names)), parts)
            by_name = [_create_matches(relabelled, line, _BY_FORMER_NAME + len(parts))]
        matches += by_name or [_match_by_path(_filter_by_directory(files, parts), line, recorder, directory)]
    return pl.concat(matches).sort("specificity").unique(["recording_id", "line"], keep="last")


def _match_by_path(files: pl.DataFrame, line: int, recorder: str | None, directory: str | None) -> pl.DataFrame:
    depth = len(_split_directory(directory or ""))
    if not recorder:
        return _create_matches(files, line, BY_DIRECTORY + depth)
    # A Song Meter is identified by its serial, but users know it by the prefix of its file names.
    has_prefix = pl.col("file_name").str.contains(rf"^{pl.escape_regex(recorder.lower())}(_|\.[a-z]|$)")
    if len(prefixed := files.filter(has_prefix)):
        return _create_matches(prefixed, line, BY_NAME + depth)
    is_renaming = directory and files["base_name"].n_unique() == 1
    return _create_matches(files if is_renaming else files.clear(), line, BY_NAME + depth, new_name=recorder)


def _create_matches(files: pl.DataFrame, line: int, specificity: int, new_name: str | None = None) -> pl.DataFrame:
    return files.select("recording_id").with_columns(
        line=pl.lit(line, pl.Int32), specificity=pl.lit(specificity, pl.Int32), new_name=pl.lit(new_name, pl.String)
    )


def _filter_by_directory(files: pl.DataFrame, parts: list[str]) -> pl.DataFrame:
    return files.filter(pl.col("path").str.contains(f"/{'/'.join(parts)}/", literal=True)) if parts else files


def _split_directory(directory: str) -> list[str]:
    """Return the lower-case components without the drive, whose letter differs between computers."""
    path = PureWindowsPath(directory.lower())
    return [part for part in path.parts if part not in (path.anchor, "..", "~")]


def _normalize_name(recorder: str) -> str:
    """Ignore case, and the leading zeros of a number, which spreadsheets drop."""
    return recorder.lstrip("0") or "0" if recorder.isdecimal() else recorder.casefold()
