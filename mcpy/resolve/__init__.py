"""Stage 2: which packages are in the build, with which features and options."""
