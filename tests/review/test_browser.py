"""The pages in headless Chromium, operated by keyboard."""

import shutil

import pytest
from support.review_server import (
    ReviewServer,
    drag_mouse,
    open_page,
    press_keys,
    switch_page,
    type_name,
    wait_until_idle,
)

from dawnchorus.core.storage.label_log import read_entries
from dawnchorus.core.storage.survey import Survey
from dawnchorus.review.context import ReviewContext

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
MARKUP = "<img src=x onerror=alert(1)>"


def read_model_id(survey):
    return ReviewContext(survey, "").run_query("SELECT model_id FROM survey_state").item()


def test_key_presses_on_each_page_are_saved_to_the_log(review_survey):
    def read_last_entry(*columns):
        return read_entries(review_survey).select(columns).row(-1)

    with ReviewServer(review_survey.root) as server, open_page(server.url) as page:
        press_keys(page, "y", "n", "u", "x", " ", "b")
        assert read_entries(review_survey)["verdict"].to_list() == ["right", "wrong", "unsure", "wrong"]
        image_url = page.get_attribute("#sound img", "src")
        page.keyboard.press("o")
        type_name(page, "tawny ow, call")
        assert read_last_entry("label", "call_type") == ("Strix aluco", "call")
        page.reload()
        wait_until_idle(page)
        assert page.text_content("#verdict-counts").startswith("5 of")
        press_keys(page, "z")
        assert page.get_attribute("#sound img", "src") == image_url
        assert read_entries(review_survey).height == 4
        page.keyboard.press("o")
        type_name(page, "western jackd")
        assert read_last_entry("label") == ("Corvus monedula",)
        press_keys(page, "z")

        switch_page(page, "Annotate", "#minute .plot")
        drag_mouse(page, 200, 250, 320, 400)
        type_name(page, MARKUP)
        press_keys(page, "Enter")  # confirms the new name
        assert page.text_content("#minute .box") == MARKUP
        start_s, end_s = read_last_entry("start_s", "end_s")
        assert end_s - start_s == pytest.approx(1, abs=0.02)
        press_keys(page, "Delete", "z", "f")
        assert "Look through to the end" in page.text_content("#toast")
        press_keys(page, "ArrowRight")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        press_keys(page, "f")
        assert read_entries(review_survey)["kind"].to_list()[-2:] == ["label", "span"]

        switch_page(page, "Discover", "#grid img")
        press_keys(page, "m", "ArrowRight", "ArrowRight", "ArrowRight", "e", "d", "x")
        assert read_entries(review_survey).filter(source="discover")["label"].to_list() == ["Noise"] * 3


@pytest.fixture
def fast_training(monkeypatch):
    """The equivalent of `train --use`, with less augmentation."""
    from dawnchorus.flows.model_switch import use_model
    from dawnchorus.tasks.training import supervised
    from dawnchorus.tasks.training.training import train_model

    monkeypatch.setattr(supervised, "MAX_VERSIONS", 2)
    return lambda review_survey: use_model(review_survey, train_model(review_survey, None, False).model.name)


def test_review_calibrate_train_and_report(review_survey, fast_training):
    """The reviewer is a script. It marks the sounds of two species right, so their thresholds fall."""
    report = review_survey.reports / "index.html"
    with ReviewServer(review_survey.root) as server, open_page(server.url) as page:
        name = max(server.call_api("validate/species")["species"], key=lambda row: row["sound_count"])[
            "scientific_name"
        ]
        press_keys(page, "/")
        page.keyboard.type(name)
        press_keys(page, "Enter", *"y" * 24, "]", *"y" * 6)
        switch_page(page, "Results", "#unapplied:has-text('not in the tables yet')")
        press_keys(page, "a")
        assert "calibrated" in page.text_content("#table tr:nth-child(2)")
        review_survey.settings_file.write_text(f'[thresholds]\n"{name}" = 0.31\n')
        press_keys(page, "a")
        row_text = page.text_content("#table tr:nth-child(2)")
        assert "0.31" in row_text and "Your threshold" in row_text and "calibrated" not in row_text.lower()
        first_report, starter_id = report.read_bytes(), read_model_id(review_survey)

        fast_training(review_survey)
        context = ReviewContext(Survey.open(review_survey.root), "")
        row = context.run_query("FROM validation WHERE scientific_name = $name", name=name).row(0, named=True)
        assert read_model_id(review_survey) != starter_id
        assert row["training_samples"] > 0 and row["verdicts"] >= 20
        assert 0 < row["true_positives"] <= row["detections"]
        assert report.read_bytes() != first_report

        with page.expect_popup() as popup:
            page.click("text=Open the report")
        assert row["common_name"] in popup.value.text_content("body")

        switch_page(page, "Validate", "#sound img")
        page.reload()
        wait_until_idle(page)
        press_keys(page, "n")
        assert read_entries(review_survey)["model_id"][-1] == read_model_id(review_survey)
        assert "The tables and the report are up to date" in server.send_interrupt()
        verdict_count = ReviewContext(review_survey, "").run_query("SELECT count(*) FROM verdicts").item()
        assert verdict_count == read_entries(review_survey).height
