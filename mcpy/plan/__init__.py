"""Stage 4: turn packages into actions."""
