"""Looks for cliffs: work that costs lapse more than a peer, or whose cost grows faster."""
