"""The request bodies of the API. An invalid body is rejected before it reaches the log or the audio."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

from dawnchorus.core.storage.duckdb_engine import quote_sql

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Coordinate = Annotated[float, Field(ge=0, le=1e7)]
MAX_LIST_LENGTH = 200
DEFAULT_LENGTH_S = 5


class Interval(BaseModel):
    recording_id: Name
    channel: int = Field(ge=1, le=1024)
    start_s: Coordinate
    end_s: Coordinate

    @model_validator(mode="after")
    def _check_duration(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must be greater than start_s")
        return self


class Box(Interval):
    low_hz: Coordinate
    high_hz: Coordinate

    @model_validator(mode="after")
    def _check_bandwidth(self) -> Self:
        if self.high_hz <= self.low_hz:
            raise ValueError("high_hz must be greater than low_hz")
        return self


class SpectrogramRequest(Box):
    event_id: Text = ""
    length_s: float = Field(DEFAULT_LENGTH_S, ge=1, le=30)
    is_small: bool = False


class PlaybackRequest(Box):
    length_s: float = Field(DEFAULT_LENGTH_S, ge=1, le=60)
    only_box: bool = False


class Scope(BaseModel):
    """The part of the survey that is reviewed. Dates are local and inclusive."""

    site: Name | None = None
    first_date: date | None = None
    last_date: date | None = None

    def format_condition(self, date_expression: str) -> str:
        """Return a SQL condition on `site` and the date."""
        limits = {
            "site =": self.site,
            f"{date_expression} >=": self.first_date,
            f"{date_expression} <=": self.last_date,
        }
        return " AND ".join(f"{limit} {quote_sql(value)}" for limit, value in limits.items() if value) or "true"

    def format_scope(self) -> str:
        limits = {"site": self.site, "from": self.first_date, "to": self.last_date}
        return " ".join(f"{name} {value}" for name, value in limits.items() if value)


class SpeciesListRequest(Scope):
    is_best_first: bool = False


class QueueRequest(SpeciesListRequest):
    species: Name

    @property
    def queue_key(self) -> tuple[object, ...]:
        return self.species, self.is_best_first, self.site, self.first_date, self.last_date


class VerdictRequest(QueueRequest):
    vocalization_id: Name
    verdict: Literal["right", "wrong", "unsure"]
    label: Text = ""


class UndoRequest(BaseModel):
    source: Literal["validate", "best_first", "annotate", "discover"]


class MinuteRequest(Scope):
    skipped: list[Interval] = Field([], max_length=MAX_LIST_LENGTH)


class AnnotationRequest(Box):
    label: Name
    replaces: Text = ""


class RemovalRequest(BaseModel):
    entry_id: Name


class ClusterRequest(BaseModel):
    cluster: int = Field(ge=0)
    page: int = Field(0, ge=0)


class SimilarityRequest(Box):
    event_id: Name


class LabelRequest(BaseModel):
    boxes: list[Box] = Field(min_length=1, max_length=MAX_LIST_LENGTH)
    label: Name
