// Changes the document only where it differs, so that focus, selections and tooltips outlast a
// poll. Text goes into text nodes and attributes, never into markup.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 */
export function findAs(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page lacks ${selector}`);
}

/** @type {(selector: string, root?: ParentNode) => HTMLElement} */
export const find = (selector, root) => findAs(selector, HTMLElement, root);

/** @type {(selector: string, root?: ParentNode) => HTMLInputElement} */
export const findInput = (selector, root) => findAs(selector, HTMLInputElement, root);

/** @type {(selector: string, root?: ParentNode) => HTMLSelectElement} */
export const findSelect = (selector, root) => findAs(selector, HTMLSelectElement, root);

/** @param {string} id */
export const fromTemplate = (id) =>
  find("*", document.importNode(findAs(`#${id}`, HTMLTemplateElement).content, true));

/** @type {(element: Element, text: string) => void} */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(element: Element, attributes: Record<string, string | boolean>) => void} */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, String(value));
  }
}

/** @type {(element: Element, isShown: boolean) => void} */
export function setShown(element, isShown) {
  element.toggleAttribute("hidden", !isShown);
}

/**
 * Sets the text of the descendants with those classes.
 * @type {(root: ParentNode, texts: Record<string, string>) => void}
 */
export function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) setText(find(`.${name}`, root), text);
}

/**
 * Gives the parent one child for each item, and keeps the children whose keys remain.
 * @template T
 * @param {Element} parent
 * @param {T[]} items
 * @param {object} how
 * @param {(item: T, index: number) => string | number} how.key
 * @param {(item: T) => HTMLElement} how.create
 * @param {(child: HTMLElement, item: T) => void} how.update
 */
export function showList(parent, items, { key, create, update }) {
  const keys = items.map((item, index) => String(key(item, index)));
  const kept = new Map();
  for (const child of [...parent.children]) {
    const name = child.getAttribute("data-key");
    if (name !== null && keys.includes(name)) kept.set(name, child);
    else child.remove();
  }
  items.forEach((item, index) => {
    const child = kept.get(keys[index]) || create(item);
    setAttributes(child, { "data-key": keys[index] });
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index]);
    update(child, item);
  });
}

/** @type {(list: Element, texts: string[]) => void} */
export function showTexts(list, texts) {
  showList(list, texts, {
    key: (_, index) => index,
    create: () => document.createElement("li"),
    update: setText,
  });
}
