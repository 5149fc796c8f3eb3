"""The rule packs that come with mcpy."""
