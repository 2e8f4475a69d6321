"""Export occurrences in Darwin Core. Zipped, the directory is a Darwin Core Archive."""

from collections.abc import Sequence
from pathlib import Path

from dawnchorus.tasks.export.selection import NOT_REJECTED, Selection
from dawnchorus.tasks.export.tables import write_csv

BLUR_DEGREES = 0.1
BLUR_M = 7900  # maximum distance from the centre of such a cell to its corner

# Each term's SQL expression over a row of `_OCCURRENCES`. A blurred row also omits its exact time and effort, which
# would identify its site when compared with the rows of other species.
_TERMS = {
    "occurrenceID": "'urn:dawnchorus:' || id",
    "basisOfRecord": "'MachineObservation'",
    "occurrenceStatus": "'present'",
    "eventDate": "if(is_blurred, date::VARCHAR, event_date)",
    "scientificName": "scientific_name",
    "vernacularName": "common_name",
    "kingdom": "'Animalia'",
    "locality": "if(is_blurred, NULL, site)",
    "decimalLatitude": "if(is_blurred, round(latitude, 1), latitude)",
    "decimalLongitude": "if(is_blurred, round(longitude, 1), longitude)",
    "geodeticDatum": "if(latitude IS NULL, NULL, 'WGS84')",
    "coordinateUncertaintyInMeters": f"if(is_blurred, {BLUR_M}, NULL)",
    "dataGeneralizations": f"if(is_blurred, 'Coordinates rounded to {BLUR_DEGREES} degrees; site withheld', NULL)",
    "organismQuantity": "quantity",
    "organismQuantityType": "'vocalizations'",
    "identifiedBy": "'dawnchorus ' || {version} || ', model ' || model_id",
    "identificationVerificationStatus": "if(is_confirmed, 'verified', 'unverified')",
    "identificationRemarks": "printf('Confidence %.3f; threshold %.3f (%s)', confidence, threshold, source)",
    "samplingProtocol": "'Passive acoustic monitoring'",
    "samplingEffort": "if(is_blurred, NULL, round(recorded_s / 3600, 3) || ' h of listening at the site on that date')",
    "dynamicProperties": """'{"state_id":"' || {state} || '"}'""",
    "freqLow": "round(low_hz)::INTEGER",
    "freqHigh": "round(high_hz)::INTEGER",
    "acceptedNameUsage": "current_scientific_name",
    "taxonRemarks": "if(is_split, 'Sensu lato: the classifier does not distinguish the species split from it', NULL)",
}
_AUDIOVISUAL_CORE = {"freqLow", "freqHigh"}

_VOCALIZATIONS = f"""
    SELECT
        vocalization_id AS id, site, date, scientific_name, common_name, confidence, low_hz, high_hz, 1 AS quantity,
        coalesce(strftime(time_utc, '%Y-%m-%dT%H:%M:%SZ'), strftime(time_local, '%Y-%m-%dT%H:%M:%S')) AS event_date,
        vocalization_id IN (SELECT vocalization_id FROM detections WHERE verdict = 'right') AS is_confirmed,
        latitude, longitude, model_id
    FROM {{vocalizations}} JOIN (SELECT recording_id, latitude, longitude FROM recordings) USING (recording_id)
    WHERE is_counted AND {NOT_REJECTED}
"""
_DAILY_TOTALS = f"""
    SELECT
        left(md5(concat_ws('|', site, date, scientific_name, latitude, longitude, model_id)), 16) AS id, site, date,
        scientific_name, common_name, max(confidence) AS confidence, min(low_hz) AS low_hz, max(high_hz) AS high_hz,
        count(*) AS quantity, date::VARCHAR AS event_date, bool_or(is_confirmed) AS is_confirmed, latitude, longitude,
        model_id
    FROM ({_VOCALIZATIONS}) GROUP BY ALL
"""
_OCCURRENCES = """
    SELECT *, coalesce(scientific_name IN {blurred}, false) AS is_blurred FROM selected
    LEFT JOIN {current_names} USING (scientific_name)
    LEFT JOIN (SELECT scientific_name, threshold, source, model_id FROM thresholds) USING (scientific_name, model_id)
    LEFT JOIN (SELECT site, date, model_id, sum(recorded_s) AS recorded_s FROM hourly_effort GROUP BY ALL)
        USING (site, date, model_id)
"""
_META_XML = """<?xml version="1.0" encoding="UTF-8"?>
<archive xmlns="http://rs.tdwg.org/dwc/text/">
  <core encoding="UTF-8" fieldsTerminatedBy="," linesTerminatedBy="\\n" fieldsEnclosedBy="&quot;"
        ignoreHeaderLines="1" rowType="http://rs.tdwg.org/dwc/terms/Occurrence">
    <files><location>occurrence.csv</location></files>
    <id index="0"/>
{fields}
  </core>
</archive>
"""


def write_darwin_core(selection: Selection, directory: Path, *, daily: bool = False, blur: Sequence[str] = ()) -> int:
    terms = ", ".join(f'{expression} AS "{term}"' for term, expression in _TERMS.items())
    # Sorting by the blurred eventDate keeps the row order from identifying a site.
    query = selection.render_sql(
        f"WITH selected AS ({_DAILY_TOTALS if daily else _VOCALIZATIONS}) "
        f'SELECT {terms} FROM ({_OCCURRENCES}) ORDER BY scientific_name, "eventDate", id',
        blurred=selection.resolve_species(blur),
        version=selection.state["dawnchorus_version"],
        state=selection.state["state_id"],
    )
    uris = (f"http://rs.tdwg.org/{'ac' if term in _AUDIOVISUAL_CORE else 'dwc'}/terms/{term}" for term in _TERMS)
    fields = "\n".join(f'    <field index="{index}" term="{uri}"/>' for index, uri in enumerate(uris))
    (directory / "meta.xml").write_text(_META_XML.format(fields=fields), encoding="utf-8")
    return write_csv(selection, query, directory / "occurrence.csv")
