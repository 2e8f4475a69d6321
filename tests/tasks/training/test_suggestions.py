import polars as pl

from dawnchorus.tasks.training.suggestions import suggest_labels

OWL, ROBIN, TIT = "Strix aluco", "Erithacus rubecula", "Parus major"


def create_answers(species, predictions, recording_count):
    recordings = [str(index % recording_count) for index in range(len(predictions))]
    columns = {"species": species, "recording": recordings, "prediction": predictions}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def test_the_least_accurate_species_come_first_with_their_remedy():
    sufficient = create_answers(OWL, [OWL] * 12, 6)
    assert suggest_labels(sufficient) == []
    answers = [
        create_answers(TIT, [TIT] * 5, 5),
        create_answers(ROBIN, [ROBIN] * 10 + [OWL] * 7 + [TIT] * 3, 5),
        create_answers("Mystery bird", [None] * 30, 1),
    ]
    assert suggest_labels(pl.concat([sufficient, *answers]))[1:] == [
        "  Mystery bird: 30 calls from 1 recording. Label it in more recordings.",
        "  European Robin: 20 calls from 5 recordings. 50% were misnamed, most often as Tawny Owl. Label both.",
        "  Great Tit: 5 calls from 5 recordings. Label more calls.",
    ]
