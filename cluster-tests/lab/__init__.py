"""The tests of lapse-lab itself."""
