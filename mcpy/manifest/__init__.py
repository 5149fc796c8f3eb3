"""Stage 1: turn the text of `mcpy.toml` into checked values."""
