"""Reading and editing `survey.toml`."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ValidationError

from dawnchorus.core.atomic_io import write_text_atomically
from dawnchorus.core.errors import UsageError
from dawnchorus.core.settings import Settings
from dawnchorus.core.spreadsheets.reading import read_text

_HEADER_COMMENT = "# Settings of this dawnchorus survey. Edits apply to the next run. Delete a line for its default."


def read_settings(path: Path) -> Settings:
    return _parse_settings(_read_settings_text(path), path) if path.exists() else Settings()


def update_settings(path: Path, values: Mapping[str, Any]) -> None:
    """Store the values that are not None, and keep the user's comments. A missing file is created."""
    text = _read_settings_text(path)
    settings = _parse_settings(text, path)
    changes = {key: value for key, value in values.items() if value not in (None, getattr(settings, key))}
    if changes:
        document = tomlkit.parse(text)
        document.update(changes)
        text = tomlkit.dumps(document)
        _parse_settings(text, path)
    if changes or not path.exists():
        write_text_atomically(path, text)


def _read_settings_text(path: Path) -> str:
    if path.exists():
        return read_text(path)
    return "\n".join([_HEADER_COMMENT, *_format_settings(Settings())]) + "\n"


def _format_settings(settings: BaseModel, prefix: str = "") -> Iterator[str]:
    fields = type(settings).model_fields
    # TOML requires plain keys before tables.
    for name in sorted(fields, key=lambda name: isinstance(getattr(settings, name), BaseModel | dict)):
        value = getattr(settings, name)
        yield ""
        if fields[name].description:
            yield f"# {fields[name].description}"
        if isinstance(value, BaseModel):
            yield f"[{prefix}{name}]"
            yield from _format_settings(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            yield f"[{prefix}{name}]"
        else:
            yield f"{name} = {tomlkit.item(value).as_string()}"


def _parse_settings(text: str, path: Path) -> Settings:
    try:
        settings = Settings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Text goes in quotes (single ones for a Windows path), "
            "decimals take a point, and each key appears once."
        ) from None
    except ValidationError as error:
        causes = " ".join(_describe_error(detail) for detail in error.errors())
        raise UsageError(f"{path}: {causes}") from None
    for key in settings.thresholds.keys() & Settings.model_fields.keys():
        raise UsageError(f"{path}: {_describe_error({'loc': ('thresholds', key)})}")
    return settings


def _describe_error(detail: Mapping[str, Any]) -> str:
    *tables, key = map(str, detail["loc"] or ("settings",))
    name = ".".join([*tables, key])
    if tables and key in Settings.model_fields:
        return f"`{key}` is under [{tables[0]}]. Move it above the first line in square brackets."
    if detail["type"] != "extra_forbidden":
        return f"`{name}` cannot be {detail['input']!r}. {detail['msg']}."
    section = getattr(Settings(), tables[0]) if tables else Settings()
    matches = difflib.get_close_matches(key.lower(), type(section).model_fields, n=1)
    return f"`{name}` is not a setting. " + (f"Did you mean `{matches[0]}`?" if matches else "Remove it.")
