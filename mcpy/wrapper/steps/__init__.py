"""Compiles that run as the steps that their pack lists, so that steps can be reused or run side by side."""
