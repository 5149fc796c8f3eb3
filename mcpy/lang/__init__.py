"""The small languages of a manifest: accels, conditions, globs and placeholders."""
