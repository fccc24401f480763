// Builds and updates the page. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";

// Characters that would hide or reorder what the operator reads. Joiners stay, for emoji.
const INVISIBLE = /(?![\n\t\u200c]|\u200d|\r\n)[\p{Cc}\p{Cf}]/gu;

const reveal = (text) =>
  text.replace(INVISIBLE, (one) => `‹U+${one.codePointAt(0).toString(16).toUpperCase()}›`);

const isPresent = (value) => value !== undefined && value !== null && value !== false;

const toNodes = (children) =>
  children
    .flat(Infinity)
    .filter(isPresent)
    .map((one) => (one instanceof Node ? one : document.createTextNode(reveal(String(one)))));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) element.setAttribute(name, value);
  }
  element.append(...toNodes(children));
  return element;
}

/** `selector` is a tag with classes, such as `p.muted`. */
export function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const badge = (tone, text) => html(`span.badge.${tone}`, text);

export const orEmpty = (rows, text) => (rows.length > 0 ? rows : html("li.empty", text));

/** Changes only what differs, so that focus, a selection and a click outlast a refresh. */
export function show(id, ...children) {
  patchChildren(byId(id), toNodes(children));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, wanted) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? patch(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof Text) {
    old.textContent = wanted.textContent;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  patchChildren(old, [...wanted.childNodes]);
  return old;
}
