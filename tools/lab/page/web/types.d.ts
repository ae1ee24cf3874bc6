// What GET /state gives. docs/lab-json.md describes the status, and docs/audit.md the findings.

interface ClientFaults {
  delay_ms: number;
  bytes_per_second: number;
  stalled: boolean;
  replies_to_lose: number;
  error: string | null;
}

interface Faults {
  lag_ms: number;
  skew_ms: number;
  partitioned: boolean;
  cut: boolean;
  paused: boolean;
  blocked_to: string[];
  blocked_from: string[];
  clients: ClientFaults;
}

interface Process {
  name: string;
  port: number;
  role: "primary" | "replica" | "sentinel" | "etcd" | "down";
  state: "running" | "starting" | "paused" | "unresponsive" | "down";
  follows: string | null;
  crash: string | null;
  faults: Faults;
}

interface DataNode extends Process {
  link: "up" | "down" | null;
  link_port: number;
  lag_ms: number | null;
  keys: number | null;
  shard?: string;
  membership?: {
    epoch: number;
    is_serving: boolean;
    state: string | null;
    coordinator: string | null;
    trouble: string | null;
  };
}

interface Shard {
  name: string;
  primary: string | null;
  slots: [number, number][];
}

interface Order {
  number: number;
  at_ms: number;
  text: string;
  state: "waiting" | "running" | "done" | "refused";
  error?: string;
}

interface Status {
  nodes: DataNode[];
  sentinels: Process[];
  etcd: Process[];
  shards: Shard[];
  primary: string | null;
  clients: (ClientFaults & { name: string })[];
  orders: Order[];
  failover: "lab" | "manual" | "sentinel" | "etcd";
  server: string;
  is_lapse: boolean;
  service: string;
  sentinel_port: number;
  uptime_ms: number;
  advanced_ms: number;
  pid: number;
}

interface Gauge {
  settings: Record<string, string | undefined>;
  info: Record<string, string | undefined>;
  move: {
    state?: string;
    target?: string;
    slots?: number;
    keys_sent?: number;
    keys_total?: number;
    error?: string;
  };
  operations: (number | null)[];
  overdue: (number | null)[];
}

interface Span {
  from_ms: number;
  to_ms: number;
  kind: "value" | "nil" | "refused" | "waiting" | "paused" | "down";
  verdict: "right" | "stale read" | "expired read" | "false miss" | "cannot be judged" | null;
  text: string | null;
}

interface WatchRow {
  node: string;
  ttl_ms: number;
  wait_ms: number;
  spans: Span[];
}

interface Finding {
  command: string;
  key: string;
  database: number;
  client: string;
  node: string;
  age_ms: number;
  fault: string | null;
  got: string | null;
  expected: string | null;
}

interface FindingGroup {
  verdict: string;
  pattern: string;
  count: number;
  cure: { setting: string | null; habit: string };
  findings: Finding[];
}

interface LabEvent {
  number: number;
  at_ms: number;
  text: string;
}

interface State {
  status: Status;
  events: LabEvent[];
  gauges: Record<string, Gauge | undefined>;
  watch: { key: string; slot: number; rows: WatchRow[] } | null;
  last_write: Order | null;
  findings: {
    reads: number;
    unjudged_reads: number;
    acknowledged_writes: number;
    lost_writes: number;
    groups: FindingGroup[];
  } | null;
  is_audit: boolean;
  traffic: boolean;
}
