// A small chart for each node and figure, so that no legend or colour has to tell nodes apart.

import { gaugeOf } from "./cluster.js";
import { fill, find, findAs, fromTemplate, setAttributes, setText, showList } from "./dom.js";
import { number } from "./format.js";

// The charts' viewBox is this wide, and 1 high.
const POINTS = 30;
const LEAST_TOP = 100;

/** @type {("operations" | "overdue")[]} */
const FIGURES = ["operations", "overdue"];

/** @type {(points: (number | null)[], top: number) => string} */
function pathOf(points, top) {
  return points.map((value, index) => {
    const x = POINTS - points.length + index;
    return value === null ? "" : `M${x} 1h1v${-Math.max(0.04, value / top).toFixed(2)}h-1z`;
  }).join("");
}

/** @param {State} state */
export function showLoad(state) {
  const { nodes } = state.status;
  const tops = FIGURES.map((figure) =>
    Math.max(LEAST_TOP, ...nodes.flatMap(({ name }) => gaugeOf(state, name)[figure].map(Number))));
  showList(find("#load"), nodes, {
    key: ({ name }) => name,
    create: () => fromTemplate("load-row"),
    update(row, { name }) {
      fill(row, { name });
      FIGURES.forEach((figure, index) => {
        const points = gaugeOf(state, name)[figure];
        const latest = points.at(-1);
        setText(find(`.${figure} span`, row), typeof latest === "number" ? number(latest) : "–");
        setAttributes(findAs(`.${figure} path`, SVGPathElement, row),
          { d: pathOf(points, tops[index]) });
      });
    },
  });
}
