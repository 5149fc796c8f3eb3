"""Stage 6: what must run, and why. These functions are pure: `mcpy.build` looks, stores and deletes."""
