"""Mistakes that a reviewer can make in Chromium. The tests share one server, and each leaves entries in its log."""

import shutil
from itertools import combinations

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

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def survey(review_template, tmp_path_factory):
    return Survey.open(shutil.copytree(review_template.root, tmp_path_factory.mktemp("pages") / "survey"))


@pytest.fixture(scope="module")
def shared_page(survey):
    with ReviewServer(survey.root) as server, open_page(server.url) as page:
        yield page


@pytest.fixture
def page(shared_page):
    shared_page.evaluate("sessionStorage.clear(); history.replaceState(null, '', '#validate')")
    shared_page.reload()
    wait_until_idle(shared_page)
    return shared_page


@pytest.fixture
def read_new_entries(survey):
    old_ids = read_entries(survey)["entry_id"].to_list()

    def read_columns(*columns):
        entries = read_entries(survey)
        return entries.filter(~entries["entry_id"].is_in(old_ids)).select(columns).rows()

    return read_columns


def test_best_first_confirms_a_species_with_one_key_and_is_no_sample(page, read_new_entries):
    """It is first, because other tests confirm species."""
    page.select_option("#queue", "best_first")
    wait_until_idle(page)
    page.click("#species li:has(b:not(.complete))")
    wait_until_idle(page)
    species = page.text_content("#sound-name i")
    assert page.text_content("#verdict-counts").startswith("Confirmed at 0 of 1 site")
    confirmed_count = page.locator("#species b.complete").count()
    press_keys(page, "y")
    assert read_new_entries("source", "scientific_name", "stratum_size") == [("best_first", species, None)]
    assert page.locator("#species b.complete").count() == confirmed_count + 1
    assert page.text_content("#sound-name i") != species


def test_any_text_after_a_comma_is_a_call_type(page, read_new_entries):
    species = page.text_content("#sound-name i")
    page.keyboard.press("o")
    type_name(page, f"{species.lower()}, Territorial song, faint")
    assert read_new_entries("verdict", "label", "call_type") == [("right", species, "territorial song, faint")]


def test_a_misspelt_name_asks_before_it_is_saved(page, read_new_entries):
    page.keyboard.press("o")
    type_name(page, "blackbrid")
    assert "Did you mean Eurasian Blackbird?" in page.text_content("#picker-doubt")
    assert read_new_entries("label") == []
    press_keys(page, "Enter")
    assert read_new_entries("label") == [("Turdus merula",)]


def test_a_second_tab_and_a_double_click_add_no_verdict(page, read_new_entries):
    with page.context.new_page() as other_tab:
        other_tab.goto(page.url)
        wait_until_idle(other_tab)
        page.dblclick("#validate-keys >> text=Right", delay=200)
        wait_until_idle(page)
        press_keys(other_tab, "n")
        assert "already has a verdict" in other_tab.text_content("#toast")
        assert other_tab.get_attribute("#sound img", "src") == page.get_attribute("#sound img", "src")
    assert read_new_entries("verdict") == [("right",)]


def test_boxes_move_and_resize_and_their_labels_do_not_overlap(page, read_new_entries):
    def read_box():
        [(start_s, end_s, low_hz)] = read_new_entries("start_s", "end_s", "low_hz")
        return start_s, end_s - start_s, low_hz

    switch_page(page, "Annotate", "#minute .plot")
    drag_mouse(page, 200, 250, 320, 400)
    type_name(page, "great tit, song")
    start_s, duration_s, low_hz = read_box()
    drag_mouse(page, 260, 320, 380, 320)
    assert read_box() == pytest.approx((start_s + duration_s, duration_s, low_hz), abs=0.02)
    drag_mouse(page, 438, 320, 498, 350)
    assert read_box() == pytest.approx((start_s + duration_s, 1.5 * duration_s, low_hz), abs=0.02)
    assert read_new_entries("label", "call_type") == [("Parus major", "song")]
    for left in (600, 620, 640):
        drag_mouse(page, left, 250, left + 10, 300)
    labels = [label.bounding_box() for label in page.query_selector_all("#minute .box span")]
    assert len(labels) == 4
    for a, b in combinations(labels, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"] - 1


def test_a_double_click_finishes_only_the_displayed_recording(page, read_new_entries):
    # Finishing requires that the whole recording was visible.
    page.set_viewport_size({"width": 2200, "height": 768})
    switch_page(page, "Annotate", "#minute .plot")
    page.wait_for_timeout(900)
    page.dblclick("text=Finished: every bird", delay=400)
    wait_until_idle(page)
    page.set_viewport_size({"width": 1366, "height": 768})
    assert read_new_entries("kind") == [("span",)]


def test_tiles_that_were_left_out_stay_unchosen(page, read_new_entries):
    switch_page(page, "Discover", "#grid img")
    page.wait_for_selector("#indexing:empty", state="attached")
    press_keys(page, "m", "ArrowRight", "e")
    left_out_count = page.locator("#grid img.deselected").count()
    press_keys(page, "x")
    assert read_new_entries("label") == [("Noise",)] * 2
    assert page.locator("#grid img.deselected").count() == left_out_count > 0


def test_the_dates_limit_the_sounds_and_minutes(page, read_new_entries):
    page.fill("#scope-first", "2024-05-15")
    wait_until_idle(page)
    press_keys(page, "Enter", "u")
    assert read_new_entries("scope") == [("from 2024-05-15",)]
    assert "15 May 2024" in page.text_content("#sound-details")
    switch_page(page, "Annotate", "#minute .plot")
    assert "15 May 2024" in page.text_content("#minute-details")
    page.fill("#scope-first", "2024-06-01")
    page.wait_for_selector("#minute .empty")


def test_a_missing_card_is_named_and_is_noticed_when_it_returns(page, review_survey, review_template):
    """It needs a server that has not seen the card."""
    card = review_template.root.with_name("card")
    unmounted = card.rename(card.with_name("unmounted"))
    try:
        with ReviewServer(review_survey.root) as server, page.context.browser.new_page() as tab:
            tab.goto(server.url)
            assert str(card) in tab.text_content("#sound .audio-error")
            switch_page(tab, "Annotate", "#minute .empty")
            assert str(card) in tab.text_content("#minute .empty")
            unmounted.rename(card)
            press_keys(tab, " ")
            assert tab.locator("#minute .plot").count() == 1
            tab.click("nav >> text=Validate")
            tab.wait_for_selector("#sound .audio-error", state="detached")
    finally:
        if unmounted.exists():
            unmounted.rename(card)
