"""`dawnchorus status`"""

from dawnchorus.cli.options import SurveyDirectory
from dawnchorus.flows.upgrade import open_survey


def status(*, survey: SurveyDirectory) -> None:
    """Show what a survey holds, what needs attention, and what wiping cards or pruning features would lose."""
    from dawnchorus.cli.status_text import describe_survey

    print(describe_survey(open_survey(survey)))
