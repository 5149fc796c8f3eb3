"""Pinned toolkits: choosing them, locking them, and installing them in the user's store."""
