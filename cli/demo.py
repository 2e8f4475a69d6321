"""`dawnchorus demo`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dawnchorus.core.progress import show_progress


def demo(directory: Annotated[Path, Parameter(help="A new or empty directory, for about 100 MB.")], /) -> None:
    """Write a synthetic SD card to try the pipeline on.

    It holds two days from three recorders, with pure-tone imitations of six birds. None of it is a field recording.
    """
    from dawnchorus.tasks.simulate.demo import DEMO_SITE, write_demo_card

    with show_progress("Synthesizing"):
        write_demo_card(directory.expanduser())
    print(f"Wrote a synthetic card to {directory}. To analyse it:")
    print(f'  dawnchorus run "{directory}" --survey demo-survey --site "{DEMO_SITE}"')
