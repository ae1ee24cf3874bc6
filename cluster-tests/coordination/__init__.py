"""Nodes under a real etcd."""
