"""Stage 6: decide what must run, and why. This is pure: `mcpy.build` reads, writes and deletes files."""
