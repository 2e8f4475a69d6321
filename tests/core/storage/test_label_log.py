import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.label_entries import BOX, create_verdict

from dawnchorus.core.storage.label_log import append_action, get_log_path, open_log, read_entries
from dawnchorus.core.storage.survey import Survey


@pytest.fixture
def survey(tmp_path):
    return Survey.open(tmp_path, create=True)


def test_undo_only_appends_and_restores_removed_entries(survey):
    annotation = append_action(survey, "a", "annotate", [BOX | {"kind": "label", "label": "Noise"}])
    removal = append_action(survey, "a", "annotate", withdraws=[annotation.expand_entries()[0]["entry_id"]])
    assert read_entries(survey).is_empty()
    before = get_log_path(survey).read_bytes()
    append_action(survey, "a", "undo", withdraws=[removal.action_id])
    assert read_entries(survey)["label"].to_list() == ["Noise"]
    assert get_log_path(survey).read_bytes().startswith(before)


def test_a_truncated_line_does_not_affect_other_lines(survey):
    append_action(survey, "a", "validate", [create_verdict("right")])
    line = get_log_path(survey).read_bytes()
    for length in range(0, len(line) - 1, 13):
        get_log_path(survey).write_bytes(line + line[:length])
        open_log(survey).backup_path.write_bytes(line)
        append_action(survey, "Zoë", "validate", [create_verdict("wrong", 0)])
        assert read_entries(survey).select("reviewer", "verdict").rows() == [("a", "right"), ("Zoë", "wrong")]


def test_concurrent_appends_lose_no_action(survey):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: append_action(survey, str(n), "validate", [create_verdict("right", n / 100)]), range(24))
        )
    assert read_entries(survey)["reviewer"].n_unique() == 24


@pytest.mark.parametrize("seed", range(20))
def test_damage_to_either_copy_loses_no_action(survey, seed):
    rng, log = random.Random(seed), open_log(survey)
    for number in range(6):
        append_action(survey, str(number), "validate", [create_verdict("right", number / 10)])
        content = bytearray((path := rng.choice([log.path, log.backup_path])).read_bytes())
        start = rng.randrange(len(content))
        if rng.random() < 0.5:
            content[start] ^= 1 << rng.randrange(8)
        else:
            del content[start : rng.choice([start + 400, len(content)])]
        path.write_bytes(content)
        assert read_entries(survey)["reviewer"].to_list() == list(map(str, range(number + 1)))
        log.restore_copies()
        assert log.list_incomplete_copies() == []


def test_a_log_without_checksums_gains_a_second_copy_and_is_unchanged(survey):
    action = append_action(survey, "a", "validate", [create_verdict("right")])
    log, content = open_log(survey), json.dumps(vars(action)).encode() + b"\n"
    log.path.write_bytes(content)
    log.backup_path.unlink()
    assert log.restore_copies() == []
    assert log.path.read_bytes() == log.backup_path.read_bytes() == content


def test_an_append_after_the_log_was_deleted_restores_it_first(survey):
    append_action(survey, "a", "validate", [create_verdict("right")])
    get_log_path(survey).unlink()
    append_action(survey, "b", "validate", [create_verdict("wrong", 0)])
    assert [json.loads(line)["reviewer"] for line in get_log_path(survey).read_bytes().splitlines()] == ["a", "b"]
