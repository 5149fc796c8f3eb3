"""Making a wheel or an sdist from a project that has a pyproject.toml."""
