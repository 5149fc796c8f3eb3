"""From a project with a pyproject.toml to a wheel or an sdist."""
