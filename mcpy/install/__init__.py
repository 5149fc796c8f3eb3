"""`mcpy install`: what goes into a prefix, for people who do not use mcpy."""
