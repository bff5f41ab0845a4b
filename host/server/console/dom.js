// Builds elements. A string always becomes a text node, so that untrusted text is never parsed as markup.

let lastId = 0;

export const uniqueId = () => `id-${++lastId}`;

/** Sets a node's children, which may be nested in lists. `false`, `null`, `undefined` and "" are left out. */
export function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice("on".length), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value || value === 0 || value === "") node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}
