-- One row per site with coordinates and local date, from its first recording to its last.
-- dawn_local: Start of civil twilight. Null if the sun does not cross -6 degrees.
-- sunrise_local: Sunrise. Null in polar day and night.
-- sunset_local: Sunset. Null in polar day and night.
-- dusk_local: End of civil twilight. Null if the sun does not cross -6 degrees.
-- sunrise_utc: Sunrise in UTC.
-- sunset_utc: Sunset in UTC.
SELECT site, date, dawn_local, sunrise_local, sunset_local, dusk_local, sunrise_utc, sunset_utc FROM inputs.sun
