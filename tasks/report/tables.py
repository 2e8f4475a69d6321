"""Write the report's source tables as CSV files next to the page."""

from pathlib import Path

from dawnchorus.tasks.export import Selection, build_ordered_query, write_csv

MAX_ROWS = 1_000_000  # about a spreadsheet's row limit; `export csv` has no limit

SORT_KEYS = {
    "site_species": "site, vocalizations DESC, scientific_name",
    "diel_activity": "site, scientific_name, hour",
    "hourly_activity": "site, scientific_name, date, hour",
    "daily_activity": "site, recorder, scientific_name, date",
    "song_times": "site, scientific_name, date",
    "effort": "site, recorder, date",
    "recorder_health": "site, recorder, channel, date",
    "gaps": "site, recorder, from_local",
    "unexpected_species": "site, windows DESC, scientific_name",
    "validation": "scientific_name",
    "presence": "site, scientific_name",
    "corrected_counts": "site, scientific_name",
    "problems": "kind, path, message",
}
# Each key has one row per species and row of its value, so its size is known without computing it.
_GRIDS = {"hourly_activity": "hourly_effort", "daily_activity": "effort", "song_times": "effort"}


def write_tables(selection: Selection, directory: Path, species_counts: dict[str, int]) -> dict[str, str]:
    """Return the reason for each file that was not written."""
    skipped = {}
    for name, order in SORT_KEYS.items():
        path = directory / f"{name}.csv"
        try:
            if name in _GRIDS and _count_grid_rows(selection, name, species_counts) > MAX_ROWS:
                skipped[path.name] = f"it is too large; use dawnchorus export csv --table {name}"
                path.unlink(missing_ok=True)
            else:
                write_csv(selection, build_ordered_query(selection, name, order), path)
        except PermissionError:
            skipped[path.name] = "another program, such as a spreadsheet, holds the old file open"
    return skipped


def _count_grid_rows(selection: Selection, name: str, species_counts: dict[str, int]) -> int:
    rows = selection.fetch_frame(f"SELECT site, count(*) FROM {{{_GRIDS[name]}}} GROUP BY site").iter_rows()
    return sum(count * species_counts.get(site, 0) for site, count in rows)
