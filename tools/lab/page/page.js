// Polls the lab's state, keeps the controls in step with it, and sends what the user asks for.

import { colourOf, count, drawChart, drawTimeline, drawTopology, lengthOfTime } from "/charts.js";

const POLL_MS = 200;
const SAMPLES_KEPT = 300;
const SAMPLES_PER_RATE = 15;

const CHOICES_MS = { lag: [0, 200, 1000, 2000, 4000], skew: [-3600000, -5000, 0, 5000, 3600000] };
const SETTINGS = {
  primary: { name: "expire-strategy", values: ["timer", "sampled", "lazy"] },
  replica: {
    name: "replica-expiry",
    values: ["primary-clock", "local-clock", "relative-ttl", "naive"],
  },
};
const TOGGLES = {
  partitioned: ["partition", "heal"],
  cut: ["cut", "heal"],
  paused: ["pause", "resume"],
};
const FAILOVER_BY = { lab: "the lab", sentinel: "three Sentinels", manual: "hand" };

const byId = (id) => document.getElementById(id);
let samples = [];
let shown = { pid: null, event: 0, key: null };
let noticeTimer;

function notify(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = false;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").hidden = true), 4000);
}

async function post(path, body) {
  try {
    const response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) notify(await response.text());
  } catch {
    notify("The lab does not answer.");
  }
}

const order = (...words) => post("/order", words);

function createRow(name, index) {
  const row = byId("node-row").content.firstElementChild.cloneNode(true);
  row.id = name;
  row.style.setProperty("--colour", colourOf(index));
  row.querySelector(".name").textContent = name;
  for (const select of row.querySelectorAll("select[data-order]")) {
    select.onchange = () => order(select.dataset.order, name, `${select.value}ms`);
  }
  for (const button of row.querySelectorAll("button[data-order]")) {
    button.onclick = () => order(button.dataset.order, name);
  }
  for (const button of row.querySelectorAll("[data-toggle]")) {
    const [start, end] = TOGGLES[button.dataset.toggle];
    button.onclick = () => order(button.getAttribute("aria-pressed") === "true" ? end : start, name);
  }
  const setting = row.querySelector(".setting");
  setting.onchange = () =>
    post("/configure", { node: name, name: setting.title, value: setting.value });
  byId("nodes").append(row);
  return row;
}

// Touches the list only when the lab's value has changed, so that an open list stays open.
function offer(select, values, current, labelOf) {
  if (select.dataset.current === String(current)) return;
  select.dataset.current = current;
  const all = values.includes(current) ? values : [...values, current];
  select.replaceChildren(...all.map((value) => new Option(labelOf(value), value)));
  select.value = current;
}

function labelOfFault(fault, ms) {
  if (ms === 0) return fault === "lag" ? "none" : "right";
  const length = ms % 3600000 === 0 ? `${ms / 3600000} h` : lengthOfTime(ms).replace(".0 ", " ");
  return fault === "skew" && ms > 0 ? `+${length}` : length;
}

function describeNode(node) {
  const facts = [`redis-cli -p ${node.port}`];
  if (node.keys !== null && node.keys !== undefined) facts.push(`${count(node.keys)} keys`);
  if (node.follows) facts.push(`follows ${node.follows}`);
  if (node.role === "replica" && node.lag_ms !== null) facts.push(`lag ${lengthOfTime(node.lag_ms)}`);
  if (node.role === "down" && node.crash) facts.push(node.crash);
  return facts.join("  ·  ");
}

function updateRow(row, node, settings) {
  const isSentinel = node.link_port === undefined;
  row.querySelector(".role").textContent = node.role;
  row.querySelector(".role").className = `role ${node.role}`;
  row.querySelector(".facts").textContent = describeNode(node);
  for (const [fault, choices] of Object.entries(CHOICES_MS)) {
    const select = row.querySelector(`[data-order=${fault}]`);
    const current = node.faults[`${fault}_ms`];
    offer(select, choices, current, (ms) => labelOfFault(fault, ms));
    select.classList.toggle("faulty", current !== 0);
    select.parentElement.hidden = isSentinel;
  }
  for (const button of row.querySelectorAll("[data-toggle]")) {
    button.setAttribute("aria-pressed", node.faults[button.dataset.toggle]);
    button.hidden = isSentinel && button.dataset.toggle !== "paused";
  }
  for (const button of row.querySelectorAll("[data-order=kill], [data-toggle=paused]")) {
    button.disabled = node.role === "down";
  }
  const setting = SETTINGS[node.role];
  const current = settings?.[setting?.name];
  const select = row.querySelector(".setting");
  select.parentElement.hidden = current === undefined;
  if (current === undefined) return;
  select.title = setting.name;
  offer(select, setting.values, current, String);
  select.classList.toggle("faulty", current !== setting.values[0]);
}

function captionOf(node, settings) {
  const { name, values } = SETTINGS.replica;
  const mode = settings[name] ?? values[0];
  if (node.role !== "replica" || mode === values[0]) return node.role;
  return mode === "naive" ? "naive replica" : mode;
}

function showEvents(events) {
  for (const event of events.filter(({ number }) => number > shown.event)) {
    const item = document.createElement("li");
    const time = document.createElement("time");
    time.textContent = `${(event.at_ms / 1000).toFixed(1)} s`;
    item.append(time, event.text);
    item.classList.toggle("failed", event.text.startsWith("failed"));
    byId("events").prepend(item);
    byId("events").children[100]?.remove();
    shown.event = event.number;
  }
}

// Weighted towards the middle of its window, so that a burst at the edge makes no sawtooth.
function operationRate(position, index) {
  if (position < SAMPLES_PER_RATE || samples[position].nodes[index].commands === null) return;
  let commands = 0;
  let lengthMs = 0;
  for (let age = 0; age < SAMPLES_PER_RATE; age++) {
    const weight = Math.min(age + 1, SAMPLES_PER_RATE - age);
    const [earlier, sample] = samples.slice(position - age - 1, position - age + 1);
    commands += weight * sample.nodes[index].commands;
    lengthMs += weight * (sample.at_ms - earlier.at_ms);
  }
  return Math.max(0, (commands * 1000) / lengthMs);
}

function show(state) {
  const { status } = state;
  shown.pid ??= status.pid;
  if (shown.pid !== status.pid) return location.reload();
  samples = [...samples, ...state.samples].slice(-SAMPLES_KEPT);
  byId("summary").textContent =
    `${status.server} · failover by ${FAILOVER_BY[status.failover]} · ` +
    `Sentinel on port ${status.sentinel_port}, service ${status.service}`;
  byId("traffic").checked = state.traffic;
  if (state.key !== null && state.key !== shown.key) byId("key").value = shown.key = state.key;
  [...status.nodes, ...status.sentinels].forEach((node, index) =>
    updateRow(byId(node.name) ?? createRow(node.name, index), node, state.settings[index]));
  showEvents(state.events);
  drawTopology(byId("topology"), status.nodes);
  const watched = samples.filter(({ number }) => number >= state.watched_since);
  const captions = status.nodes.map((node, index) => captionOf(node, state.settings[index]));
  drawTimeline(byId("timeline"), status.nodes, captions, watched, state.key !== null);
  drawChart(byId("operations"), status.nodes, samples, operationRate);
  drawChart(byId("overdue"), status.nodes, samples, (at, index) => samples[at].nodes[index].overdue);
}

async function poll() {
  const state = await fetch(`/state?after=${samples.at(-1)?.number ?? 0}`)
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(poll, state ? POLL_MS : 5 * POLL_MS);
  if (state) show(state);
  else notify("The lab is not running.");
}

byId("failover").onclick = () => order("failover");
byId("heal").onclick = () => order("heal");
byId("traffic").onchange = ({ target }) => post("/traffic", { on: target.checked });
byId("watch").onclick = () => post("/watch", { key: byId("key").value });
byId("watch-form").onsubmit = (event) => {
  event.preventDefault();
  post("/write", { key: byId("key").value, value: byId("value").value, ttl: byId("ttl").value.trim() });
};
poll();
