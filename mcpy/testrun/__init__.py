"""Running tests: choosing them, splitting them into cases, giving them devices, and judging them."""
