"""The whole job: from cards to tables and a report."""

import time
from pathlib import Path

from dawnchorus.flows.engine import define_flow

# isort: split
from prefect import get_run_logger
from prefect.settings import get_current_settings

from dawnchorus.core.card_paths import MissingCardError, resolve_card_paths
from dawnchorus.core.errors import DawnchorusError, UsageError
from dawnchorus.core.metadata_flags import MetadataFlags
from dawnchorus.flows.context import start_run
from dawnchorus.flows.environment import attach_to_scheduler
from dawnchorus.flows.pipeline import update_survey
from dawnchorus.flows.run_record import record_run
from dawnchorus.flows.server import is_in_process
from dawnchorus.flows.summary import Summary, create_summary
from dawnchorus.flows.upgrade import open_survey


@define_flow(name="nightly", description="Analyse SD cards, then update a survey and its report.")
def nightly(
    cards: list[Path] | Path,
    survey: Path,
    site: str | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    timezone: str | None = None,
    utc_offset: str | None = None,
    species_list: Path | None = None,
    workers: int | None = None,
    dask: str | None = None,
    retry_delays_s: list[float] | None = None,
    reanalyse: bool = False,
) -> Summary:
    """The parameters are those of `dawnchorus run`.

    For an unattended run, pass `retry_delays_s`. A transient error, such as an unmounted drive or a locked survey,
    is then retried after each delay, and fails the run if it persists.
    """
    attach_to_scheduler()
    flags = MetadataFlags(site, latitude, longitude, timezone, utc_offset, species_list)

    def run_attempt() -> Summary:
        started, paths = time.monotonic(), resolve_card_paths(cards if isinstance(cards, list) else [cards])
        get_run_logger().info("Reading %s", ", ".join(map(str, paths)))
        with start_run(open_survey(survey, create=True), workers, dask) as context:
            update = update_survey(context, paths, flags, reanalyse=reanalyse)
            summary = create_summary(context.survey, update, time.monotonic() - started)
        if not is_in_process(get_current_settings().api.url):  # that server's records end with this process
            record_run(summary, paths, update.usable)
        if retry_delays_s and summary.unfinished:
            raise DawnchorusError(summary.unfinished)
        return summary

    # Not a task with retries, under which Prefect's UI would collapse all stages into one node.
    for delay_s in retry_delays_s or []:
        try:
            return run_attempt()
        except Exception as error:
            if isinstance(error, UsageError) and not isinstance(error, MissingCardError):
                raise
            get_run_logger().warning("%s Retrying in %g s.", error, delay_s)
        time.sleep(delay_s)
    return run_attempt()
