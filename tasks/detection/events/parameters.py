"""The extractor's thresholds, as a tuple that numba kernels can read."""

from typing import NamedTuple


class Parameters(NamedTuple):
    """Unless noted, a default is the rounded result of a CMA-ES search on the training splits of NIPS4Bplus and NBM.

    The objective also counted calls missed in mixtures of those clips, and events found in noise and rain.
    """

    # From ExtractorSettings
    threshold_db: float
    splitting: float
    join_gap_s: float

    # Regions
    floor_db: float = 3.1  # the minimum level of a region's pixels above the background
    split_db: float = 6.0  # the minimum prominence of a region's peak; lower peaks are noise
    min_region_pixels: float = 200.0  # the minimum area of a region whose saddle is at the background level
    region_range_db: float = 19.0  # a region's box encloses the pixels within this of its peak

    # Grouping
    harmonic_similarity: float = 0.5  # the minimum cosine between the envelopes of two regions of one sound,
    similarity_per_khz: float = 0.09  # plus this for each kHz between them
    inside_share: float = 0.3  # a region with this share of its duration inside an event belongs to it,
    inside_hz_per_db: float = 130.0  # if the frequency gap is below this for each dB that it is weaker
    max_inside_hz: float = 2000.0  # not from the search: it prevents a loud songbird from absorbing an owl
    join_from_db: float = 31.0  # louder notes are joined, because their reverberation connects them,
    join_s_per_db: float = 0.004  # across a gap of this for each additional dB
    join_within_db: float = 16.0  # notes that differ more in level are never joined
    artefact_db: float = 27.0  # a region this much weaker than a lower-pitched event is an artefact of it

    # A box encloses the frames and rows within these ranges of the event's strongest.
    onset_range_db: float = 16.0
    tail_range_db: float = 9.0
    band_range_db: float = 6.0
    band_range_per_db: float = 0.5  # more of a loud call's band is above the background

    # Filters
    min_sum_db: float = 17.0  # of an event's pixels, which white noise does not reach,
    high_db_per_khz: float = 4.0  # plus this for each kHz above HIGH_HZ
    min_cycles: float = 40.0  # of the peak frequency; an impact has fewer
    max_impulsiveness: float = 0.88  # an impulse has over 0.97, and a bird's tick mostly less
