-- One row per vocalization, with its bout.
SELECT accepted_sounds.*, bout_members.*, first.vocalization_id AS bout_id
FROM accepted_sounds
JOIN bout_members ON sound = accepted_sounds.rowid
JOIN accepted_sounds AS first ON first_sound = first.rowid
