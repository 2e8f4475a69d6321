"""A scripted reviewer that calls a review session in this process."""

from dawnchorus.review import requests
from dawnchorus.review.session import Session


def create_session(review_survey):
    return Session(review_survey, "=script")


def find_most_frequent_species(session):
    return max(
        session.validate.list_species(requests.SpeciesListRequest())["species"], key=lambda row: row["sound_count"]
    )["scientific_name"]


def get_next_sound(session, species):
    return next(iter(session.validate.list_upcoming_sounds(requests.QueueRequest(species=species))["sounds"]), None)


def record_verdict(session, species, verdict, label=""):
    sound = get_next_sound(session, species)
    request = requests.VerdictRequest(
        species=species, vocalization_id=sound["vocalization_id"], verdict=verdict, label=label
    )
    session.validate.record_verdict(request)
    return sound
