// What the applications on this lab have got wrong, as the audit reports it.

import { onPress } from "./controls.js";
import { fill, find, fromTemplate, setAttributes, setShown, setText } from "./dom.js";
import { showList, showTexts } from "./dom.js";
import { counted, dotted, duration, number } from "./format.js";
import { watchKey } from "./writer.js";

/** @param {Finding} finding */
function describe({ command, key, client, node, age_ms: ageMs, fault, got, expected }) {
  return dotted(
    `${command} ${key}`,
    got !== null && `got ${got}${expected !== null ? `, not ${expected}` : ""}`,
    `${client} on ${node}`,
    `${duration(ageMs)} old`,
    fault,
  );
}

/**
 * The lab escapes or cuts some keys for show, and the timeline reads only database 0.
 * @param {Finding} finding
 */
const canBeWatched = ({ key, database }) => database === 0 && !/^$|\\x|…$/.test(key);

/** @param {FindingGroup} group */
function createGroup({ verdict, findings: [first] }) {
  const element = fromTemplate("finding");
  const watch = find("button", element);
  setAttributes(find(".mark", element), { "data-mark": verdict });
  setAttributes(watch, { "aria-label": `Watch ${first.key}` });
  setShown(watch, canBeWatched(first));
  onPress(watch, () => watchKey(first.key));
  return element;
}

/** @param {State} state */
export function showFindings({ findings }) {
  setShown(find("#findings-panel"), findings !== null);
  if (!findings) return;
  const { reads, unjudged_reads: unjudged, acknowledged_writes: writes, groups } = findings;
  // The page's own writes count too, but the timeline's reads do not.
  setText(find("#traffic-seen"), reads === 0 && groups.length === 0
    ? "Point an application at the lab. What it gets wrong appears here."
    : dotted(`${groups.length === 0 ? "None in" : "In"} ${counted(reads, "read")} and ` +
      counted(writes, "write"), unjudged > 0 && `${counted(unjudged, "read")} cannot be judged`));
  showList(find("#findings"), groups, {
    key: (_, index) => index,
    create: createGroup,
    update(element, { verdict, pattern, count, cure, findings: examples }) {
      fill(element, {
        mark: `${number(count)} × ${verdict}`,
        pattern,
        cure: `Cure: ${[cure.setting, cure.habit].filter(Boolean).join(", or ")}`,
      });
      showTexts(find("ul", element), examples.map(describe));
    },
  });
}
