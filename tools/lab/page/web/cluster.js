// Questions about the lab's state that several panels ask.

/** @type {Gauge} */
const NO_GAUGE = { settings: {}, info: {}, move: {}, operations: [], overdue: [] };

/** @type {(state: State, name: string) => Gauge} */
export const gaugeOf = (state, name) => state.gauges[name] || NO_GAUGE;

/** @type {(state: State, name: string | null) => DataNode | undefined} */
export const nodeNamed = (state, name) => state.status.nodes.find((node) => node.name === name);

/** @type {(state: State, name: string | null) => Span[]} */
export function spansOf(state, name) {
  const row = state.watch && state.watch.rows.find(({ node }) => node === name);
  return row ? row.spans : [];
}

/** @param {Order} order */
export const isPending = ({ state }) => state === "waiting" || state === "running";

/** @param {ClientFaults} faults */
export const hasClientFault = (faults) => faults.stalled || faults.error !== null ||
  faults.delay_ms + faults.bytes_per_second + faults.replies_to_lose > 0;

/** @param {Status} status */
export const processesOf = (status) => [...status.nodes, ...status.sentinels, ...status.etcd];

/**
 * Without --shards, the one shard has no name and no slots.
 * @type {(status: Status) => (Shard & { nodes: DataNode[] })[]}
 */
export function shardsOf({ shards, nodes, primary }) {
  if (shards.length === 0) return [{ name: "", slots: [], primary, nodes }];
  return shards.map((shard) =>
    ({ ...shard, nodes: nodes.filter((node) => node.shard === shard.name) }));
}

/**
 * The role, with whatever sets the node apart from a default one.
 * @type {(state: State, node: DataNode) => string}
 */
export function describeRole(state, node) {
  if (node.state !== "running") return node.state;
  if (node.role !== "replica") {
    return node.membership && !node.membership.is_serving ? "primary, not serving" : node.role;
  }
  const { "replica-expiry": expiry, "replica-reads": reads } = gaugeOf(state, node.name).settings;
  return [expiry !== "primary-clock" && expiry, reads === "fresh" && reads, "replica"]
    .filter(Boolean).join(" ");
}
