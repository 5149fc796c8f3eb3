"""Handing a build to people who do not use mcpy: `mcpy install`, and Python wheels."""
