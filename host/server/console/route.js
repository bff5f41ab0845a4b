// The view, the scope and the view's own choices, as the URL's hash has them: `#/tools?tenant=acme&env=prod`.

export const ID_PATTERN = "[A-Za-z0-9][A-Za-z0-9_.:@\\-]{0,127}";

export const isId = (text) => new RegExp(`^${ID_PATTERN}$`).test(text);

export const scopeName = ({ tenant, env }) => `${tenant} / ${env}`;

export const isSameScope = (one, other) => one.tenant === other.tenant && one.env === other.env;

export function readRoute() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

export function hashOf({ view, ...choices }) {
  return `#/${view}?${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
}
