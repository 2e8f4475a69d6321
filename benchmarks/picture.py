"""Draw the README's spectrogram of classified calls, from a survey of ../shared/data/jura-day.

python benchmarks/picture.py SURVEY docs/named-calls.png
"""

import argparse
from pathlib import Path

import duckdb
import matplotlib.pyplot as plt
import soundfile

COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7")
# The recording with the most species and detections.
DETECTIONS_QUERY = """
    select path, common_name, start_s, end_s, low_hz / 1000, high_hz / 1000 from detections where path = (
        select path from detections group by path order by count(distinct common_name) * count(*) ^ 0.5 desc limit 1)
    order by start_s
"""


def main(survey_directory: str, output_path: str) -> None:
    with duckdb.connect(Path(survey_directory) / "survey.duckdb", read_only=True) as database:
        detections = database.sql(DETECTIONS_QUERY).fetchall()
    samples, rate_hz = soundfile.read(detections[0][0])
    figure, axes = plt.subplots(figsize=(10, 2.8), layout="constrained")
    *_, image = axes.specgram(samples, NFFT=512, Fs=rate_hz, noverlap=384, cmap="gray_r")
    image.set_extent((0, len(samples) / rate_hz, 0, rate_hz / 2000))
    image.set_clim(image.get_array().mean(), image.get_array().mean() + 35)
    species_colours: dict[str, str] = {}
    for _, species, start_s, end_s, low_khz, high_khz in detections:
        label = None if species in species_colours else species
        colour = species_colours.setdefault(species, COLOURS[len(species_colours) % len(COLOURS)])
        box = plt.Rectangle((start_s, low_khz), end_s - start_s, high_khz - low_khz, fill=False, label=label)
        axes.add_patch(box).set(edgecolor=colour, linewidth=1.5)
    axes.set(xlabel="seconds (Jura forest, from scikit-maad's example data)", ylabel="kHz", ylim=(0.5, 10.5))
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    figure.savefig(output_path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey_directory")
    parser.add_argument("output_path")
    main(**vars(parser.parse_args()))
