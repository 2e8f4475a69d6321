import pytest

from dawnchorus.core.audio.clips import compute_clip_span


@pytest.mark.parametrize(
    ("detection_s", "expected_s"), [((10, 10.2), (8.6, 11.6)), ((0, 0.2), (0, 3)), ((10, 40), (20, 30))]
)
def test_a_clip_is_centred_on_its_detection(detection_s, expected_s):
    assert compute_clip_span(*detection_s) == pytest.approx(expected_s)
