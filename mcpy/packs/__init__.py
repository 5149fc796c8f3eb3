"""Stage 3: load rule packs, and let them look at the machine."""
