"""Test the report page in Chromium."""

from datetime import date
from xml.etree import ElementTree

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import t as student
from support.surveys import build_survey
from support.synthetic import create_schedule, create_woodland_stages

from dawnchorus.core.storage.database import connect_database
from dawnchorus.core.storage.survey import Survey
from dawnchorus.tasks.export.formats import export_survey
from dawnchorus.tasks.export.selection import Filters
from dawnchorus.tasks.report import sites
from dawnchorus.tasks.report.page import write_report, write_snapshot_report

ROBIN = "Erithacus rubecula"
WOOD = Filters(sites=("Wood 1",))


def query_survey(survey, sql):
    with connect_database(survey) as database:
        return database.sql(sql).pl()


def download_figure(page, title, kind):
    with page.expect_download() as download:
        page.locator("figure", has_text=title).first.get_by_role("button", name=kind).click()
    return download.value.path()


def open_wood_site(open_report, two_summer_survey):
    page = open_report(two_summer_survey.reports / "index.html")
    page.locator("#sites").get_by_text("Wood 1").click()
    page.locator("body.ready #site-name", has_text="Wood 1").wait_for()
    return page


def assert_equals_database(page, two_summer_survey, column, expression):
    downloaded = pl.read_csv(download_figure(page, "Who calls when", "CSV")).drop_nulls(column)
    stored = query_survey(
        two_summer_survey, f"SELECT *, {expression} AS expected FROM diel_activity WHERE site = 'Wood 1'"
    )
    joined = downloaded.join(stored, on=["scientific_name", "hour"])
    assert joined.height == downloaded.height == stored.height
    assert joined[column].to_numpy() == pytest.approx(joined["expected"].to_numpy())


def test_rates_and_intervals_equal_the_database(open_report, two_summer_survey):
    page = open_wood_site(open_report, two_summer_survey)
    for unit, column, expression in [
        ("bouts", "bouts_per_hour", "bouts_per_hour"),
        ("active_minutes", "active_percent", "100 * active_share"),
        ("vocalizations", "per_hour", "per_hour"),
    ]:
        page.select_option("#unit", unit)
        assert_equals_database(page, two_summer_survey, column, expression)

    samples = [
        {"slot": {"period": day}, "count": count, "effort": 1, "masked": 0} for day, count in enumerate([1, 1, 0])
    ]
    assert page.evaluate("samples => estimateRate(samples, 'active_minutes').high", samples) == 100

    page.select_option("#year", "2023")
    page.select_option("#first-month", "7")
    downloaded = pl.read_csv(download_figure(page, "Diurnal species", "CSV")).filter(
        scientific_name="Turdus merula", hour=6
    )
    days = query_survey(
        two_summer_survey, "FROM hourly_activity WHERE site = 'Wood 1' AND date_trunc('month', date) = '2023-07-01'"
    )
    days = days.filter(scientific_name="Turdus merula", hour=6)
    counts, hours, day_count = days["vocalizations"].to_numpy(), days["recorded_s"].to_numpy() / 3600, days.height
    rate = counts.sum() / hours.sum()
    standard_error = np.std(counts - rate * hours, ddof=1) / np.sqrt(day_count) / hours.mean()
    assert downloaded["periods"].item() == day_count
    assert downloaded["per_hour"].item() == pytest.approx(rate)
    assert downloaded["high_95"].item() == pytest.approx(
        rate + student.ppf(0.975, day_count - 1) * standard_error, rel=0.002
    )


def test_silent_unrecorded_and_masked_hours_differ(open_report, two_summer_survey):
    page = open_wood_site(open_report, two_summer_survey)
    page.select_option("#year", "2023")
    page.select_option("#one-species", ROBIN)
    hours = pl.read_csv(download_figure(page, "by date and hour", "CSV"))
    assert hours.filter(date="2023-07-03").is_empty()
    assert hours.filter(date="2023-07-04", hour=14).select("per_hour", "masked_share").row(0) == (None, 1)
    assert 0 in hours["per_hour"]
    svg = ElementTree.parse(download_figure(page, "by date and hour", "SVG")).getroot()
    svg_text = " ".join(svg.itertext())
    assert all(key in svg_text for key in ("No calls", "Not recorded", "Masked by noise", "Sunrise"))
    assert query_survey(two_summer_survey, "FROM survey_state")["state_id"].item() in svg_text

    assert pl.read_csv(download_figure(page, "by year", "CSV")).select("year", "months").rows() == [
        (2023, "Jul"),
        (2024, "Jul"),
    ]
    page.get_by_role("button", name="From sunrise").click()
    robin = pl.read_csv(download_figure(page, "Who calls when", "CSV")).filter(scientific_name=ROBIN)
    assert robin.filter(hours_from_sunrise=0)["per_hour"].item() > 5 * robin.filter(hours_from_sunrise=6)["per_hour"][0]
    page.select_option("#last-month", "2")
    assert "Nothing was recorded in this season" in page.inner_text("#rhythm")


def test_markup_in_names_is_escaped(open_report, two_summer_survey, site_with_markup):
    page = open_report(two_summer_survey.reports / "index.html")
    assert page.inner_text("#site-name") == site_with_markup
    assert site_with_markup in page.inner_text("#methods")
    assert page.locator("img[src=x]").count() == 0
    assert set(pl.read_csv(download_figure(page, "Nocturnal species", "CSV"))["site"]) == {f"'{site_with_markup}"}
    assert set(pl.read_csv(two_summer_survey.reports / "diel_activity.csv")["site"]) == {
        f"'{site_with_markup}",
        "Wood 1",
    }
    assert "American Robin" in page.inner_text("#unexpected")
    tag = "<b>a</b> & %{x}"
    legend_script = """name => {
        const container = getElement("map-figures");
        showFigures(container, [{ title: "", traces: [{ y: [1], name: escapePlotlyText(name) }], layout: {} }]);
        return container.querySelector(".legendtext").textContent;
    }"""
    assert page.evaluate(legend_script, tag) == tag


def test_a_large_survey_pools_days_and_keeps_its_rates(open_report, two_summer_survey, monkeypatch, tmp_path):
    monkeypatch.setattr(sites, "MAX_ROWS", 1200)
    page = open_report(write_report(two_summer_survey, WOOD, tmp_path))
    assert "days are pooled" in page.inner_text("#site-notes")
    assert_equals_database(page, two_summer_survey, "per_hour", "per_hour")


def test_examples_are_boxed_and_play_on_a_phone(open_report, demo_survey):
    page = open_report(demo_survey.reports / "index.html")
    assert "synthetic demo card" in page.inner_text("#site-notes")
    assert "No species here is validated" in page.inner_text("#site-notes")
    page.set_viewport_size({"width": 380, "height": 700})
    (example := page.locator(".thumb").first).click()
    assert (
        example.get_attribute("aria-label").removeprefix("Play ") in page.locator("#viewer .box span").all_inner_texts()
    )
    playback_script = """audio => new Promise((resolve, reject) => {
        audio.ontimeupdate = () => resolve(audio.duration);
        audio.play().catch(reject);
    })"""
    assert page.locator("#viewer audio").evaluate(playback_script) >= 2
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_review_results_and_located_calls_are_shown(open_report, demo_survey, tmp_path):
    path, _ = export_survey(demo_survey, "snapshot", tmp_path / "reviewed.duckdb")
    with duckdb.connect(path) as snapshot:
        snapshot.execute("""
            UPDATE thresholds SET source = 'calibrated' WHERE scientific_name = 'Parus major';
            UPDATE site_species SET is_validated = true, threshold = 0.62 WHERE scientific_name = 'Parus major';
            INSERT INTO validation (scientific_name, verdicts, precision, precision_low, precision_high)
                VALUES ('Parus major', 80, 0.93, 0.85, 0.97);
            INSERT INTO validation (scientific_name, common_name, verdicts, recall, recall_low, recall_high, note)
                VALUES ('Otus scops', 'Scops', 3, 0, 0, 0.4, 'Too few verdicts');
            INSERT INTO presence (site, scientific_name, status, vocalizations, verdicts, true_positives, note)
                SELECT DISTINCT site, 'Bubo bubo', 'rejected', 70, 12, 0, 'None was right' FROM recordings;
            INSERT INTO corrected_counts (site, common_name, per_hour, per_hour_low, per_hour_high, is_recall_corrected)
                SELECT DISTINCT site, 'Great Tit', 41, 30, 55, true FROM recordings;
            UPDATE vocalizations SET x_m = 12, y_m = 30, error_m = 2 WHERE scientific_name = 'Parus major';
        """)
    page = open_report(write_snapshot_report(path, Filters()))
    assert "0.93 (0.85 to 0.97)" in page.inner_text("#validation")
    assert "0.00 (0 to 0.4)\t\nToo few verdicts" in page.inner_text("#validation")
    assert page.locator("#rejected td").all_inner_texts() == ["Bubo bubo", "70", "12", "0", "None was right"]
    assert "Detections of Bubo bubo were left out" in page.inner_text("#methods")
    corrected = pl.read_csv(download_figure(page, "Corrected counts", "CSV"))
    assert corrected.select("per_hour_low", "per_hour", "per_hour_high").rows() == [(30, 41, 55)]
    assert "For Parus major (0.62), the threshold was instead calibrated" in page.inner_text("#methods")
    located = pl.read_csv(download_figure(page, "Located calls", "CSV"))
    assert located.select("common_name", "x_m", "y_m").unique().rows() == [("Great Tit", 12, 30)]


def test_empty_states_give_instructions(open_report, tmp_path):
    page = open_report(build_survey(tmp_path / "empty", report=True).reports / "index.html")
    assert "nothing to show yet" in page.inner_text("main")
    assert pl.read_csv(tmp_path / "empty/reports/diel_activity.csv").is_empty()

    is_undated = pl.col("site") == "Wood 2"
    recordings = create_schedule(days=1, every_minutes=120)
    stages = create_woodland_stages(recordings)
    stages.recordings = recordings.with_columns(
        started_utc=pl.lit(None, pl.Datetime("us")),
        started_clock=pl.when(~is_undated).then("started_clock"),
        is_timed=~is_undated,
    )
    stages.publish_survey(tmp_path / "clocks")
    page = open_report(write_report(Survey.open(tmp_path / "clocks")))
    assert "utc_offset" in page.inner_text("#site-notes")
    assert "Time on the recorder's clock" in page.text_content("#rhythm")
    page.select_option("#site", label="Wood 2")
    page.get_by_text("No recording here has a date and time").first.wait_for()
    assert "Tawny Owl" in page.inner_text("#species-table")


def test_a_filtered_report_does_not_replace_the_unfiltered_one(two_summer_survey):
    unfiltered = (two_summer_survey.reports / "index.html").read_bytes()
    page = write_report(
        two_summer_survey, Filters(("wood 1",), ("european robin",), date(2024, 7, 3), date(2024, 7, 4))
    )
    assert (two_summer_survey.reports / "index.html").read_bytes() == unfiltered
    hours = pl.read_csv(page.with_name("hourly_activity.csv"))
    assert hours.select("site", "scientific_name", "date").unique().sort("date").rows() == [
        ("Wood 1", ROBIN, "2024-07-03"),
        ("Wood 1", ROBIN, "2024-07-04"),
    ]
    assert pl.read_csv(page.with_name("site_species.csv"))["vocalizations"].item() == hours["vocalizations"].sum()


def test_dates_that_cover_everything_change_no_table(two_summer_survey, tmp_path):
    write_report(two_summer_survey, Filters(first_date=date(2000, 1, 1)), tmp_path)
    for table in two_summer_survey.reports.glob("*.csv"):
        assert_frame_equal(pl.read_csv(tmp_path / table.name), pl.read_csv(table))
