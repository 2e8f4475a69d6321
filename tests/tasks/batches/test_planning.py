from hypothesis import given, settings
from hypothesis import strategies as st

from dawnchorus.tasks.batches import planning


@settings(derandomize=True, deadline=None)
@given(st.floats(0.01, 1e5), st.integers(1, 64))
def test_chunks_cover_a_file_once_and_start_on_windows(duration_s, channels):
    starts, ends = zip(*planning.compute_chunk_spans(duration_s, channels), strict=True)
    assert (0, *ends) == (*starts, duration_s)
    assert all(start % 3 == 0 and end > start for start, end in zip(starts, ends, strict=True))
