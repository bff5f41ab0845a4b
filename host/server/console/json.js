// JSON whose numbers keep their digits, and whose objects keep the order of their keys.
// A number that JavaScript would change is held as raw JSON.

export const canKeepDigits = "rawJSON" in JSON;

/** Whether a key is all digits. A plain object lists such keys first and in ascending order. */
const isIndex = (key) => /^\d+$/.test(key);

/** `Object.fromEntries`, but `Object.keys` and `JSON.stringify` keep the order. The keys must differ. */
export function orderedObject(entries) {
  const [object, keys] = [Object.fromEntries(entries), entries.map(([key]) => key)];
  return keys.some(isIndex) ? new Proxy(object, { ownKeys: () => keys }) : object;
}

const withDigits = (value, { source }) =>
  typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value;

/** Parses valid JSON in key order. Each string gets a prefix while it is parsed, so that no key is an index. */
function parseInOrder(text) {
  let isInString = false;
  const prefixed = text.replace(/\\.|"/g, (token) => {
    if (token !== '"') return token;
    isInString = !isInString;
    return isInString ? '"_' : token;
  });
  return JSON.parse(prefixed, (_, value, context) => {
    if (typeof value === "string") return value.slice(1);
    if (!isObject(value)) return withDigits(value, context);
    return orderedObject(Object.entries(value).map(([key, inner]) => [key.slice(1), inner]));
  });
}

export function parse(text) {
  let hasIndexKey = false;
  const parsed = JSON.parse(text, function (key, value, context) {
    hasIndexKey ||= !Array.isArray(this) && isIndex(key);
    return withDigits(value, context);
  });
  return hasIndexKey ? parseInOrder(text) : parsed;
}

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber(value);

/** Returns an object's own member, and never an inherited one such as `__proto__` or `constructor`. */
export const member = (object, name) => (Object.hasOwn(object ?? {}, name) ? object[name] : undefined);

/** Converts a number that may be raw JSON to a plain one, for drawing and for rounded figures. */
export const roughly = (number) => Number(number.rawJSON ?? number);
