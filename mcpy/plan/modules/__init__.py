"""Modules: scanning sources, ordering their compiles, and making interface files for other flags."""
