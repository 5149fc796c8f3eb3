"""Finding tools on this machine, running them, and keeping what was learned."""
