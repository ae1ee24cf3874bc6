// Draws the topology, the watched key's timeline and the charts. Text from the cluster goes
// into text nodes only.

const WINDOW_MS = 30000;
const LETTER_PX = 7;

export const colourOf = (index) => `var(--node-${index % 5})`;
export const count = (value) => value.toLocaleString("en");
export const lengthOfTime = (ms) =>
  Math.abs(ms) < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;

function add(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") element.style.cssText = value;
    else element.setAttribute(name, value);
  }
  if (text !== undefined) element.textContent = text;
  parent.append(element);
  return element;
}

function clear(svg) {
  svg.replaceChildren();
  return svg.getBoundingClientRect();
}

function addMessage(svg, x, y, text) {
  add(svg, "text", { x, y, "text-anchor": "middle", style: "font-size: 13px" }, text);
}

function shorten(text, widthPx) {
  const letters = [...text];
  const room = Math.floor(widthPx / LETTER_PX);
  if (letters.length <= room) return text;
  return room < 3 ? "" : letters.slice(0, room - 1).join("") + "…";
}

function depthOf(node, nodes) {
  let depth = 0;
  for (let at = node; at?.follows && depth < nodes.length; depth++) {
    at = nodes.find((other) => other.name === at.follows);
  }
  return node.role === "down" ? 1 : depth;
}

function describeLink(node, upstream) {
  if (node.faults.partitioned || upstream.faults.partitioned) {
    const lag = node.lag_ms ? ` · ${lengthOfTime(node.lag_ms)}` : "";
    return { text: `stalled${lag}`, state: "gone", broken: true };
  }
  if (node.faults.paused) return { text: "paused", state: "refused", broken: true };
  if (node.link !== "up") return { text: "link down", state: "gone", broken: true };
  if (node.lag_ms === null) return { text: "lag unknown", state: "stale" };
  return { text: `lag ${lengthOfTime(node.lag_ms)}`, state: node.lag_ms > 150 ? "stale" : "fresh" };
}

function drawLink(svg, from, to, link, hasRoom) {
  const group = add(svg, "g", { style: `--state: var(--${link.state})` });
  add(group, "line", {
    x1: from.x, y1: from.y, x2: to.x, y2: to.y, class: link.broken ? "link broken" : "link",
  });
  if (!hasRoom) return;
  const x = from.x + (to.x - from.x) * 0.55;
  const y = from.y + (to.y - from.y) * 0.55;
  const width = link.text.length * 6 + 14;
  add(group, "rect", { x: x - width / 2, y: y - 10, width, height: 20, rx: 10, class: "tag" });
  add(group, "text", { x, y: y + 4, "text-anchor": "middle", class: "tag-text" }, link.text);
}

export function drawTopology(svg, nodes) {
  const { width, height } = clear(svg);
  const depths = nodes.map((node) => depthOf(node, nodes));
  const deepest = Math.max(1, ...depths);
  const places = depths.map((depth, index) => {
    const row = [...depths.keys()].filter((other) => depths[other] === depth);
    return {
      x: (width * (row.indexOf(index) + 0.5)) / row.length,
      y: 44 + ((height - 92) * depth) / deepest,
      room: width / row.length,
    };
  });
  nodes.forEach((node, index) => {
    const upstream = nodes.findIndex((other) => other.name === node.follows);
    if (upstream < 0) return;
    const link = describeLink(node, nodes[upstream]);
    drawLink(svg, places[upstream], places[index], link, places[index].room > 120);
  });
  nodes.forEach((node, index) => {
    const { x, y, room } = places[index];
    const halted = node.role === "down" || node.faults.paused;
    const group = add(svg, "g", {
      class: halted ? "halted" : node.role, style: `--colour: ${colourOf(index)}`,
    });
    add(group, "circle", { cx: x, cy: y, r: Math.min(24, room / 2 - 1) });
    add(group, "text", { x, y: y + 5, "text-anchor": "middle", class: "label" }, node.name);
    const caption = { x, y: depths[index] === 0 ? y - 32 : y + 41, "text-anchor": "middle" };
    if (room > 90) add(group, "text", caption, `${node.role} :${node.port}`);
  });
}

// Returns the function from a sample's time to its x.
function drawTimeAxis(svg, samples, left, right, bottom, stepS) {
  for (let ago = 0; ago * 1000 <= WINDOW_MS; ago += stepS) {
    const x = right - ((right - left) * ago * 1000) / WINDOW_MS;
    const anchor = ago === 0 ? "end" : ago * 1000 === WINDOW_MS ? "start" : "middle";
    add(svg, "text", { x, y: bottom + 14, "text-anchor": anchor }, ago ? `${ago} s ago` : "now");
  }
  const nowMs = samples.at(-1)?.at_ms;
  return (atMs) => Math.max(left, right - ((right - left) * (nowMs - atMs)) / WINDOW_MS);
}

// A node's answer, judged by what the primary said in the same sample.
function judge(sample, index) {
  const { value, error, running } = sample.nodes[index];
  const truth = sample.nodes[sample.primary].value;
  if (error !== undefined) return { kind: "refused", text: error.split(" ")[0] };
  if (value === undefined) return { kind: null, text: running ? "no answer" : "not running" };
  if (value === null) {
    return typeof truth === "string" ? { kind: "miss", text: "nil" } : { kind: "absent", text: "" };
  }
  if (truth === null) return { kind: "gone", text: value };
  return { kind: truth === undefined || truth === value ? "fresh" : "stale", text: value };
}

function spansOf(samples, index) {
  const spans = [];
  samples.forEach((sample, position) => {
    const { kind, text } = judge(sample, index);
    const last = spans.at(-1);
    if (last?.kind === kind && last.text === text) last.toMs = sample.at_ms;
    else spans.push({ kind, text, fromMs: (samples[position - 1] ?? sample).at_ms, toMs: sample.at_ms });
  });
  return spans.filter((span) => span.kind);
}

function describeAnswer(sample, index) {
  const { value, ttl_ms: ttlMs } = sample.nodes[index];
  if (value === null) return "(nil)";
  if (value === undefined) return judge(sample, index).text;
  return `"${shorten(value, 70)}"` + (ttlMs > 0 ? ` · ${lengthOfTime(ttlMs)}` : "");
}

// captions[index] says what kind of node it is.
export function drawTimeline(svg, nodes, captions, samples, isWatching) {
  const rowPx = 32;
  svg.style.height = `${nodes.length * rowPx + 14}px`;
  const { width } = clear(svg);
  const isWide = width > 700;
  const left = isWide ? 120 : 36;
  const right = width - 120;
  const xOf = drawTimeAxis(svg, samples, left, right, nodes.length * rowPx - 4, isWide ? 5 : 15);
  nodes.forEach((node, index) => {
    const y = index * rowPx;
    add(svg, "text", { x: 0, y: y + 18, class: "label", style: `fill: ${colourOf(index)}` }, node.name);
    if (isWide) add(svg, "text", { x: 30, y: y + 18, class: "caption" }, captions[index]);
    if (!isWatching || samples.length === 0) return;
    add(svg, "line", { x1: left, x2: right, y1: y + 13, y2: y + 13, class: "grid" });
    for (const { kind, text, fromMs, toMs } of spansOf(samples, index)) {
      const x = xOf(fromMs);
      const spanPx = xOf(toMs) - x;
      add(svg, "rect", { x, y, width: Math.max(1, spanPx - 1), height: 26, rx: 3, class: kind });
      add(svg, "text", { x: x + 6, y: y + 17, class: "answer" }, shorten(text, spanPx - 6));
    }
    add(svg, "text", { x: right + 12, y: y + 17, class: "now" }, describeAnswer(samples.at(-1), index));
  });
  if (!isWatching) {
    addMessage(svg, (left + right) / 2, (nodes.length * rowPx) / 2,
      "Give a replica some lag, then press Write.");
  }
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 10].find((step) => step * power >= value) * power;
}

// valueOf(position, index) is a node's value in one sample, or undefined.
export function drawChart(svg, nodes, samples, valueOf) {
  const { width, height } = clear(svg);
  const series = nodes.map((_, index) => samples.map((_, position) => valueOf(position, index)));
  const top = roundUp(Math.max(10, ...series.flat().filter((value) => value !== undefined)));
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  const [left, right, bottom] = [34, width - 2, height - 18];
  const yOf = (value) => bottom - ((bottom - 24) * value) / top;
  for (const value of [0, top / 2, top]) {
    const y = yOf(value);
    add(svg, "line", { x1: left, x2: right, y1: y, y2: y, class: "grid" });
    add(svg, "text", { x: left - 6, y: y + 4, "text-anchor": "end" }, compact.format(value));
  }
  const xOf = drawTimeAxis(svg, samples, left, right, bottom, 15);
  const legend = add(svg, "text", { x: left, y: 11 });
  series.forEach((values, index) => {
    const steps = values.map((value, position) => {
      if (value === undefined) return "";
      const command = values[position - 1] === undefined ? "M" : "L";
      return `${command}${xOf(samples[position].at_ms).toFixed(1)} ${yOf(value).toFixed(1)}`;
    });
    add(svg, "path", { d: steps.join(""), style: `stroke: ${colourOf(index)}` });
    const latest = values.at(-1) === undefined ? "–" : count(Math.round(values.at(-1)));
    add(legend, "tspan", { dx: index ? 14 : 0, style: `fill: ${colourOf(index)}; font-weight: 600` },
      `${nodes[index].name}: ${latest}`);
  });
}
