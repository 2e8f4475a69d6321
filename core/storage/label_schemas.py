"""The relations that verdicts and labels add to a survey. Each column has its comment in the field metadata."""

import pyarrow as pa

from dawnchorus.core.storage.schemas import REAL, TEXT, TIME

COUNT = pa.int32()
CONFIRMED, UNCONFIRMED, REJECTED = "confirmed", "unconfirmed", "rejected"


def _create_schema(columns: dict[str, tuple[pa.DataType, str]]) -> pa.Schema:
    return pa.schema(pa.field(name, dtype, metadata={"comment": comment}) for name, (dtype, comment) in columns.items())


_SPECIES_COLUMNS = {"scientific_name": (TEXT, "The species"), "common_name": (TEXT, "Its English name")}
_ENTRY_COLUMNS = {
    "entry_id": (TEXT, "The entry in labels/log.jsonl"),
    "reviewer": (TEXT, "Who gave it"),
    "given_utc": (TIME, "When it was given"),
    "source": (TEXT, "validate, best_first, annotate, discover or import"),
    "recording_id": (TEXT, "The recording"),
    "path": (TEXT, "Its audio file, where it was last seen"),
    "channel": (pa.int16(), "Counted from 1"),
    "start_s": (REAL, "Start of the box in the file"),
    "end_s": (REAL, "End of the box in the file"),
    "low_hz": (REAL, "Bottom of the box, if it has one"),
    "high_hz": (REAL, "Top of the box, if it has one"),
    "label": (TEXT, "What the reviewer says that the sound is: a species, Noise or Unknown"),
    "call_type": (TEXT, "The call type, if the reviewer gave one"),
    "is_latest": (pa.bool_(), "False if the same box was judged again, so that this row no longer counts"),
}

LABELS = _create_schema(
    {**_ENTRY_COLUMNS, "kind": (TEXT, "label, or span for a stretch in which every bird is labelled")}
)
VERDICTS = _create_schema(
    {
        **_ENTRY_COLUMNS,
        "scientific_name": (TEXT, "The species that the model proposed"),
        "verdict": (TEXT, "right, wrong or unsure"),
        "confidence": (REAL, "The confidence at the time, which the reviewer did not see"),
        "model_id": (TEXT, "The model at the time"),
        "weight": (
            REAL,
            "How many sounds it stands for, given how it was sampled. Null for best_first, which is no sample",
        ),
        "event_id": (TEXT, "The strongest event of the detection that now lies in the box, if any"),
    }
)
THRESHOLDS = _create_schema(
    {
        "scientific_name": _SPECIES_COLUMNS["scientific_name"],
        "threshold": (REAL, "The confidence that gives the target precision; null if the verdicts cannot set one"),
        "verdicts": (COUNT, "Right and wrong verdicts behind it"),
        "note": (TEXT, "How it was set, or why there is none"),
        "model_id": (TEXT, "The model whose confidences it cuts"),
        "is_rejected": (pa.bool_(), "Whether the verdicts show that no threshold reaches the target precision"),
    }
)
VALIDATION = _create_schema(
    {
        **_SPECIES_COLUMNS,
        "training_samples": (COUNT, "Labels of the species that the model was trained on"),
        "threshold": (REAL, "The threshold in force"),
        "verdicts": (COUNT, "Right and wrong verdicts at any confidence"),
        "unsure": (COUNT, "Unsure verdicts, which count neither way"),
        "detections": (COUNT, "Right and wrong verdicts at or above the threshold"),
        "true_positives": (COUNT, "Those that were right"),
        "precision": (REAL, "Share of all detections that are right, weighted for the sampling"),
        "precision_low": (REAL, "Lower end of its 95% interval"),
        "precision_high": (REAL, "Upper end of its 95% interval"),
        "annotated_calls": (COUNT, "Calls boxed in fully annotated minutes"),
        "recall": (REAL, "Share of those calls that were detected"),
        "recall_low": (REAL, "Lower end of its 95% interval"),
        "recall_high": (REAL, "Upper end of its 95% interval"),
        "note": (TEXT, "How the threshold was calibrated, or why it was not"),
        "model_id": (TEXT, "The model that it measures"),
    }
)
PRESENCE = _create_schema(
    {
        "site": (TEXT, "Name of the site"),
        **_SPECIES_COLUMNS,
        "status": (TEXT, "confirmed by a right verdict at this site, rejected, or unconfirmed"),
        "vocalizations": (pa.int64(), "Sounds at or above the threshold, which do not count if it is rejected"),
        "verdicts": (COUNT, "Right and wrong verdicts on those sounds, from any queue"),
        "true_positives": (COUNT, "Those that were right"),
        "note": (TEXT, "Why it is rejected"),
    }
)
CORRECTED_COUNTS = _create_schema(
    {
        "site": (TEXT, "Name of the site"),
        **_SPECIES_COLUMNS,
        "per_hour": (REAL, "Estimated true vocalizations per hour of usable audio"),
        "per_hour_low": (REAL, "Lower end of its 95% interval"),
        "per_hour_high": (REAL, "Upper end of its 95% interval"),
        "vocalizations": (REAL, "Estimated number of true vocalizations: the posterior median"),
        "vocalizations_low": (REAL, "Lower end of its 95% interval"),
        "vocalizations_high": (REAL, "Upper end of its 95% interval"),
        "is_recall_corrected": (pa.bool_(), "Whether annotated minutes add the calls that the model missed"),
        "sounds": (pa.int64(), "Sounds that the model gave this species, at any confidence"),
        "verdicts": (COUNT, "Sampled verdicts at this site. With none, the estimate rests on the other sites"),
        "recorded_s": (REAL, "The site's usable recording time in seconds"),
        "model_id": (TEXT, "The model whose sounds it counts"),
    }
)
