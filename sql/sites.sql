-- One row per site.
SELECT site, latitude, longitude, timezone FROM inputs.sites
