"""Automatic precompiled headers, of the outside headers that a source includes first."""
