from hypothesis import given, settings
from hypothesis import strategies as st

from dawnchorus.core.audio.constants import SAMPLE_RATE_HZ, WINDOW_SAMPLES
from dawnchorus.tasks.features.global_context import get_window_starts


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10 * WINDOW_SAMPLES))
def test_windows_are_never_padded_unless_the_file_is_shorter_than_one(length):
    starts = get_window_starts(0, length, length)
    assert len(starts) == -(-length // WINDOW_SAMPLES)
    assert length - SAMPLE_RATE_HZ // 4 < starts[-1] + WINDOW_SAMPLES <= max(length, WINDOW_SAMPLES)
