// Buttons and lists that give orders. Each is busy until the page shows the outcome.

import { setAttributes } from "./dom.js";

// Arrow keys pass over the choices of a list, and only the last one is meant.
const CHOICE_DELAY_MS = 350;

/** @type {(element: Element, name: string) => boolean} */
export const isOn = (element, name) => element.getAttribute(name) === "true";

/**
 * A button is only marked as disabled, since a disabled one would lose the focus.
 * @type {(button: HTMLElement, act: () => Promise<unknown>) => void}
 */
export function onPress(button, act) {
  button.onclick = async (event) => {
    event.preventDefault();
    if (event.detail > 1 || isOn(button, "aria-busy") || isOn(button, "aria-disabled")) return;
    setAttributes(button, { "aria-busy": true });
    await act();
    setAttributes(button, { "aria-busy": false });
  };
}

/** @type {(select: HTMLSelectElement, act: (value: string) => Promise<void>) => void} */
export function onChoice(select, act) {
  let timer = 0;
  select.onchange = () => {
    setAttributes(select, { "aria-busy": true });
    clearTimeout(timer);
    const own = setTimeout(async () => {
      await act(select.value);
      if (timer !== own) return;
      setAttributes(select, { "aria-busy": false, "data-current": "" });
    }, CHOICE_DELAY_MS);
    timer = own;
  };
}

/**
 * Keeps the user's choice, if it is still on offer.
 * @type {(select: HTMLSelectElement, values: string[], labelOf?: (value: string) => string)
 *   => void}
 */
export function offer(select, values, labelOf = String) {
  if (JSON.stringify([...select.options].map(({ value }) => value)) === JSON.stringify(values)) {
    return;
  }
  const chosen = select.value;
  select.replaceChildren(...values.map((value) => new Option(labelOf(value), value)));
  if (values.includes(chosen)) select.value = chosen;
}

/**
 * Shows the lab's value, but leaves a list alone while it is busy or nothing has changed.
 * @type {(select: HTMLSelectElement, values: string[], current: string,
 *   labelOf?: (value: string) => string) => void}
 */
export function showChoice(select, values, current, labelOf = String) {
  if (isOn(select, "aria-busy") || select.dataset.current === current) return;
  offer(select, values.includes(current) ? values : [...values, current], labelOf);
  select.dataset.current = select.value = current;
}
