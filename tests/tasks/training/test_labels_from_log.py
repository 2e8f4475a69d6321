from support.label_entries import create_verdict

from dawnchorus.core.storage.label_log import append_action
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.training.labels import read_logged_labels


def test_training_uses_the_latest_verdict_on_each_box(tmp_path):
    survey = Survey.open(tmp_path, create=True)
    append_action(
        survey,
        "a",
        "validate",
        [create_verdict("right", 0, "Strix aluco"), create_verdict("wrong", 0.1), create_verdict("unsure", 0.2)],
    )
    append_action(survey, "b", "validate", [create_verdict("wrong", 0, "Asio otus")])
    append_action(
        survey, "b", "annotate", [{"kind": "span", "recording_id": "r", "channel": 1, "start_s": 0, "end_s": 60}]
    )
    labels, spans = read_logged_labels(survey)
    assert sorted(labels.select("start_s", "label", "is_not").rows()) == [
        (0, "Asio otus", False),
        (0.1, "Strix aluco", True),
        (0.2, "Unknown", False),
    ]
    assert spans.rows() == [("r", 1, 0, 60)]
