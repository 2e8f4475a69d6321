"""The queries of docs/sql.md, for its test and for the benchmark."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "sql.md"


def read_examples(language):
    """Return each code block in `language`, by its heading."""
    sections = re.split(r"^#+ (.+)\n", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {
        heading: match[1]
        for heading, text in zip(sections[1::2], sections[2::2], strict=True)
        if (match := re.search(rf"```{language}\n(.*?)```", text, re.DOTALL))
    }
