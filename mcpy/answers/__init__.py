"""Questions about a build: what a file holds, why something ran, how the graph looks, where the time went."""
