"""Stage 7: bring goals up to date through ninja, and record what it did."""
