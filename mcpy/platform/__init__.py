"""The engine's assumptions about Linux. A port starts here, in `graph/quoting.py` and in the `cc` pack."""
