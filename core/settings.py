"""The settings of `survey.toml`. Each description becomes the key's comment there."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(gt=0, le=1)]
Pattern = Literal["diurnal", "nocturnal", "crepuscular", "cathemeral", "unknown"]
STARTER_MODEL = "starter"


class ExtractorSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    threshold_db: float = Field(
        default=5.3,
        ge=4,
        le=60,
        description="How far above the background an event's peak must rise. Lower finds fainter calls and more noise.",
    )
    splitting: float = Field(
        default=1.0,
        ge=0,
        le=100,
        description="How readily adjacent notes are split. At 2 they may be half as large; at 0 they stay together.",
    )
    join_gap_s: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="Notes in the same band with less than this between them are one event. Raise it to join trills.",
    )
    lowest_hz: float = Field(
        default=100.0,
        ge=100,
        le=10_000,
        description="Nothing below this is searched. Raise it against wind or traffic, unless a species calls there.",
    )


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = Field(
        default=STARTER_MODEL, description="The model that names vocalizations. Change it with `dawnchorus model use`."
    )
    threshold: Share = Field(
        default=0.5, description="Confidence that a vocalization needs, unless its species has its own."
    )
    target_precision: float = Field(
        default=0.9, gt=0, lt=1, description="Precision at which a reviewed species gets its own threshold."
    )
    range_threshold: Share = Field(
        default=0.03, description="Score in BirdNET's range model that puts a species on a site's year-round list."
    )
    bout_gap_s: float = Field(default=2.0, gt=0, le=60, description="A silence longer than this ends a bout.")
    spacing_m: float = Field(
        default=100.0,
        gt=0,
        le=1000,
        description="Greatest distance between matched microphones whose positions are unknown.",
    )
    features: str = Field(
        default="features",
        min_length=1,
        description="Directory for the large inputs to rescoring, relative to the survey directory.",
    )
    workers: int = Field(default=0, ge=0, description="Worker processes; 0 means one for each core.")
    stall_s: float = Field(
        default=60.0, ge=1, description="A worker that uses no processor time for this many seconds is replaced."
    )
    dask: str = Field(
        default="", description="Address of a Dask scheduler that does the analysis; empty means this machine."
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        default="auto", description="Where the networks run; auto selects a GPU if there is one."
    )
    isolated: bool = Field(
        default=False,
        description="Run BirdNET on every vocalization alone, not only on the clearest of its repeats. Slower.",
    )
    thresholds: dict[str, Share] = Field(
        default={}, description='Your own thresholds, which override all others: "Strix aluco" = 0.3'
    )
    patterns: dict[str, Pattern] = Field(
        default={}, description='Your own activity patterns: "Strix aluco" = "nocturnal"'
    )
    extractor: ExtractorSettings = Field(
        default=ExtractorSettings(), description="How events are found. A change needs the audio to be analysed again."
    )
