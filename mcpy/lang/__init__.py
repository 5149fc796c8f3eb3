"""The small languages of a manifest (accels, conditions, globs, placeholders, templates), and graph walks."""
