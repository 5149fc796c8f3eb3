"""Stage 4: from packages to actions."""
