"""Stage 2: choose the packages of the build, with their features and options."""
