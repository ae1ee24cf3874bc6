"""Sharded clusters, as Redis Cluster's clients see them."""
