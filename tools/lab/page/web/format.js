// Numbers and lengths of time in words.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/** @type {[string, number][]} */
const UNITS = [["d", 86400000], ["h", 3600000], ["min", 60000], ["s", 1000]];

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @type {(amount: number, noun: string) => string} */
export const counted = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  const [unit, length] = UNITS.find(([, least]) => Math.abs(ms) >= least * 0.9995) || ["ms", 1];
  return `${number(ms / length)}\u00a0${unit}`;
}

/** @param {number} ms */
export const aheadOrBehind = (ms) => `${duration(Math.abs(ms))} ${ms < 0 ? "behind" : "ahead"}`;

/** @param {(string | false | null | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
