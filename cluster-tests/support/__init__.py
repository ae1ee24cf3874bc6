"""What the cluster tests share: real server processes, reached over loopback sockets."""

from .certificates import Authority
from .dump import Record, assert_same_data, dump
from .etcd import Etcd, EtcdError, EtcdMember, wait_for_group
from .nodes import Cluster, Node, Program, free_port, wait_for_sync
from .peers import find_peer
from .processes import Process, output_of, run, running
from .relay import Relay
from .resp import (NULL_ARRAY, Connection, Double, Error, Push, ReplyError, Set, Verbatim,
                   as_dict, encode)
from .shards import SLOT_COUNT, Router, Shards, key_in, slot_of
from .waiting import ELECTION_PATIENCE_S, wait_for
from .wall_clock import WallClock
from .web import fetch, scrape

__all__ = [
    "Authority", "Cluster", "Connection", "Double", "ELECTION_PATIENCE_S", "Error", "Etcd",
    "EtcdError", "EtcdMember", "NULL_ARRAY", "Node", "Process", "Program", "Push", "Record",
    "Relay", "ReplyError", "Router", "SLOT_COUNT", "Set", "Shards", "Verbatim", "WallClock",
    "as_dict", "assert_same_data", "dump", "encode", "fetch", "find_peer", "free_port", "key_in",
    "output_of", "run", "running", "scrape", "slot_of", "wait_for", "wait_for_group",
    "wait_for_sync",
]
