"""Stage 1: from the text of `mcpy.toml` to checked values."""
