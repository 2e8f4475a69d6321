"""No damage to a stored file loses a published row or a verdict."""

import os
import random
import shutil

import polars as pl
import pytest
from fixtures.format_1.cards import ARRAY, write_cards
from support.explicit_survey import query_rows, read_all_relations
from support.surveys import build_survey, run_command

from dawnchorus.core.errors import DawnchorusError
from dawnchorus.core.storage.backup import get_backup_directory, get_backup_path
from dawnchorus.core.storage.label_log import append_action, get_log_path
from dawnchorus.core.storage.manifest import get_published_directory, read_manifest
from dawnchorus.core.storage.survey import Survey, save_settings
from dawnchorus.flows.recovery import check_survey
from dawnchorus.flows.refresh import refresh
from dawnchorus.tasks.integrity.inspection import Remedy

SHARD_KINDS = [f"data/analysis/*/{kind}/*/*" for kind in ("events", "detections", "windows")]
OTHER_KINDS = [
    *("data/format.toml", "data/manifest.json", "data/catalogue.parquet", "data/analysis/*/ledger.parquet"),
    *("data/analysis/*/names/*/*", "data/positions/2*/*", "data/positions/delays/*/*", "data/sun/*"),
    *("data/reviewed/*", "data/backup/data/*.parquet"),
    *(f"data/published/*/*/*.{table}.parquet" for table in ("detections", "vocalizations")),
    *(f"data/published/*/*.{table}.parquet" for table in ("site_species", "recordings", "runs", "verdicts")),
    *("data/published/databases/*", "survey.duckdb", "models/starter/*.safetensors", "features/*/*/*"),
    *("labels/log.jsonl", "data/backup/labels/log.jsonl", "clips/*.flac", "clips/previews/*.8bit"),
]
# Their loss changes nothing, so `check` need not report it.
CACHE_KINDS = ("data/sun", "data/reviewed", "data/published/databases", "features", "clips")


def delete_file(path, rng):
    path.unlink()


def truncate_file(path, rng):
    os.truncate(path, rng.randrange(path.stat().st_size - 1))


def flip_bit(path, rng):
    """Keep the size and the modification time, as a failing disk does."""
    content, stat = bytearray(path.read_bytes()), path.stat()
    content[rng.randrange(len(content) // 4, len(content) - 1)] ^= 1 << rng.randrange(8)
    path.write_bytes(content)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


DAMAGE_FUNCTIONS = (truncate_file, flip_bit, delete_file)


def read_results(root):
    relations = read_all_relations(root)
    del relations["survey_state"]
    return relations


def force_matching(survey):
    """Change a setting that leaves the results as they are, but makes the next run read every shard."""
    save_settings(survey, spacing_m=101.0)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A directory with `cards`, and a `survey` of them with located calls, verdicts and clips."""
    directory = tmp_path_factory.mktemp("recovery") / "work"
    write_cards(directory / "cards")
    shutil.rmtree(directory / "cards" / "demo")
    survey = save_settings(Survey.open(directory / "survey", create=True), workers=1)
    positions = [("SMA00001", channel, *position) for channel, position in enumerate(ARRAY.microphones_m, 1)]
    pl.DataFrame(positions, ["recorder", "channel", "x_m", "y_m", "z_m"], orient="row").write_csv(survey.recorders_file)
    build_survey(survey.root, directory / "cards")
    columns = ("recording_id", "path", "channel", "start_s", "end_s", "low_hz", "high_hz", "scientific_name")
    for row in query_rows(survey.root, f"SELECT {', '.join(columns)} FROM detections WHERE is_best"):
        verdict = dict(zip(columns, row, strict=True), kind="verdict", verdict="right", label=row[-1])
        append_action(survey, "a", "validate", [verdict])
    build_survey(survey.root, report=True)
    results = read_results(survey.root)
    assert len(results["verdicts"]) == 2 and query_rows(survey.root, "SELECT count(x_m) FROM vocalizations") == [(2,)]
    return directory, shutil.copytree(directory, directory.with_name("original")), results


@pytest.fixture
def survey(original):
    """A fresh copy, at the same path so that its tables are equal."""
    directory, copy, _ = original
    shutil.rmtree(directory)
    shutil.copytree(copy, directory)
    return Survey.open(directory / "survey")


@pytest.fixture
def cards(survey):
    return survey.root.with_name("cards")


@pytest.fixture
def expected(original):
    return original[2]


def choose_file(survey, kind, rng):
    paths, published = set(survey.root.glob(kind)), get_published_directory(survey)
    if "databases" in kind:
        return max(paths, key=os.path.getmtime)
    if kind.startswith("data/published"):
        paths &= {published / name for name in read_manifest(survey).list_file_names()}
    return rng.choice(sorted(paths))


def list_damage(survey):
    return {item.path: item.remedy for item in check_survey(Survey(survey.root))[0].damage}


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_every_kind_of_file_is_recovered_without_audio(survey, cards, expected, kind):
    rng = random.Random(kind)
    path, damage_file = choose_file(survey, kind, rng), rng.choice([delete_file, truncate_file])
    run_count = len(query_rows(survey.root, "FROM runs"))
    shutil.rmtree(cards)
    damage_file(path, rng)
    assert path in list_damage(survey) or kind.startswith(CACHE_KINDS)
    if not kind.startswith("data/published"):
        force_matching(survey)
    build_survey(survey.root, report=kind.startswith("clips"))
    assert read_results(survey.root) == expected
    assert len(query_rows(survey.root, "FROM runs")) >= run_count
    assert survey.database.read_bytes() in [path.read_bytes() for path in survey.root.glob("data/*/databases/*")]


def test_check_finds_a_flipped_bit_in_every_kind_of_file_and_the_repair_fixes_all(survey, expected):
    rng = random.Random(1)
    kinds = [kind for kind in (*SHARD_KINDS, *OTHER_KINDS) if not kind.startswith("data/backup")]
    paths = [choose_file(survey, kind, rng) for kind in kinds if kind != "data/format.toml"]
    assert list_damage(survey) == {}
    for path in paths:
        flip_bit(path, rng)
    result = run_command("check", "--survey", survey.root)
    assert result.returncode == 1 and "--repair" in result.stderr
    assert [path for path in paths if f"{path} is damaged" not in result.stdout] == []
    result = run_command("check", "--survey", survey.root, "--repair")
    assert result.returncode == 0 and "No damage" in result.stdout, result.stdout + result.stderr
    assert read_results(survey.root) == expected


@pytest.mark.parametrize(("kind", "damage_file"), list(zip(SHARD_KINDS, DAMAGE_FUNCTIONS, strict=True)))
def test_a_damaged_shard_stops_the_command_until_its_audio_returns(survey, cards, expected, kind, damage_file):
    rng = random.Random(2)
    damage_file(path := choose_file(survey, kind, rng), rng)
    cards.rename(cards.with_name("elsewhere"))
    assert list_damage(survey) == {path: Remedy.CONNECT_AUDIO}
    force_matching(survey)
    with pytest.raises(DawnchorusError, match=f"{path.name} is .* run on the card of"):
        build_survey(survey.root)
    assert read_results(survey.root) == expected
    cards.with_name("elsewhere").rename(cards)
    assert "Rebuilt 1 damaged or missing file" in refresh(survey.root, report=False).notes[0]
    assert read_results(survey.root) == expected
    assert list_damage(survey) == {}


def test_a_run_rebuilds_a_shard_of_its_cards_before_any_stage_needs_it(survey, cards):
    rng = random.Random(3)
    truncate_file(choose_file(survey, SHARD_KINDS[0], rng), rng)
    build_survey(survey.root, cards)
    assert list_damage(survey) == {}


@pytest.mark.parametrize("kind", ["data/catalogue.parquet", "data/analysis/*/ledger.parquet"])
def test_an_index_without_a_second_copy_stops_the_command_until_a_run_rebuilds_it(survey, cards, expected, kind):
    (path,) = survey.root.glob(kind)
    path.unlink()
    shutil.rmtree(get_backup_directory(survey.root) / "data")
    with pytest.raises(DawnchorusError, match=f"{path.name} is missing or out of date"):
        refresh(survey.root)
    assert read_results(survey.root) == expected
    build_survey(survey.root, cards)
    assert read_results(survey.root) == expected


def test_lost_verdicts_and_shards_are_published_only_on_request(survey, cards, expected):
    for path in (get_log_path(survey), get_backup_path(survey.root, get_log_path(survey))):
        path.unlink()
    assert "log.jsonl" in check_survey(survey)[1][0]
    with pytest.raises(DawnchorusError, match=r"log\.jsonl and its second copy lack 2"):
        build_survey(survey.root)
    assert read_results(survey.root) == expected
    shutil.rmtree(cards)
    next(survey.root.glob(SHARD_KINDS[0])).unlink()
    assert refresh(survey.root, report=False, repair=True, accept_loss=True).recordings == 0
    assert query_rows(survey.root, "SELECT kind FROM problems") == [("not_analysed",)]
    assert list_damage(survey) == {}


def test_deleted_settings_and_placements_are_restored(survey, capsys):
    contents = {path: path.read_bytes() for path in (survey.recorders_file, survey.settings_file)}
    for path in contents:
        path.unlink()
    Survey.open(survey.root)
    assert {path: path.read_bytes() for path in contents} == contents
    assert "recorders.csv was missing" in capsys.readouterr().err


def test_a_run_does_not_start_a_new_survey_over_results_without_data(survey, cards):
    shutil.rmtree(survey.data)
    with pytest.raises(DawnchorusError, match=r"format\.toml is missing"):
        build_survey(survey.root, cards)
