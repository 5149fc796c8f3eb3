"""Stage 5: check the actions, and write them out."""
