"""Replication and failover on real processes."""
