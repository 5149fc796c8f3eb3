"""Running compiles through a cache or a cluster. The plan is the same with a launcher and without."""
