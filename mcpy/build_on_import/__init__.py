"""Building when Python imports: editable installs, and `mcpy.load`."""
