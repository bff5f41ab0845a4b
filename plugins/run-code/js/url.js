// `URL` and `URLSearchParams`.

const { changeUrl, escapeQuery, parseQuery, parseUrl } = globalThis.native;
const PARTS = "href protocol username password host hostname port pathname search hash origin".split(" ");

const text = (value) => String(value).toWellFormed();
const pairsOf = (query) => parseQuery(query.startsWith("?") ? query.slice(1) : query);
/** Gives search parameters other pairs, and the function that tells their URL of a change. */
let bind;

class URLSearchParams {
  #pairs;
  #onChange;

  static {
    bind = (parameters, query, onChange) => {
      parameters.#pairs = pairsOf(query);
      parameters.#onChange = onChange;
    };
  }

  constructor(given = "") {
    const pairs =
      Object(given) !== given ? pairsOf(text(given)) : given[Symbol.iterator] ? given : Object.entries(given);
    this.#pairs = Array.from(pairs, ([name, value]) => [text(name), text(value)]);
  }

  #replace(pairs) {
    this.#pairs = pairs;
    this.#onChange?.();
  }

  #matcher(name, value) {
    return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value));
  }

  get size() {
    return this.#pairs.length;
  }

  append(name, value) {
    this.#pairs.push([text(name), text(value)]);
    this.#onChange?.();
  }

  delete(name, value) {
    const matches = this.#matcher(name, value);
    this.#replace(this.#pairs.filter((pair) => !matches(pair)));
  }

  get(name) {
    return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
  }

  getAll(name) {
    return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
  }

  has(name, value) {
    return this.#pairs.some(this.#matcher(name, value));
  }

  set(name, value) {
    const matches = this.#matcher(name);
    const first = this.#pairs.findIndex(matches);
    const others = this.#pairs.filter((pair) => !matches(pair));
    this.#replace(others.toSpliced(first < 0 ? others.length : first, 0, [text(name), text(value)]));
  }

  sort() {
    this.#replace(this.#pairs.toSorted(([one], [other]) => Number(one > other) - Number(one < other)));
  }

  forEach(callback, self) {
    for (const [name, value] of this) {
      callback.call(self, value, name, this);
    }
  }

  entries() {
    return this.#pairs.values().map((pair) => [...pair]);
  }

  keys() {
    return this.#pairs.values().map((pair) => pair[0]);
  }

  values() {
    return this.#pairs.values().map((pair) => pair[1]);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#pairs.map(([name, value]) => `${escapeQuery(name)}=${escapeQuery(value)}`).join("&");
  }
}

class URL {
  #parts;
  #parameters = new URLSearchParams();

  static {
    for (const [index, part] of PARTS.entries()) {
      Object.defineProperty(URL.prototype, part, {
        get() {
          return this.#parts[index];
        },
        set(value) {
          this.#take(changeUrl(this.href, part, text(value)), value);
        },
      });
    }
  }

  constructor(url, base) {
    this.#take(parseUrl(text(url), base === undefined ? base : text(base)), url);
  }

  #take(parts, written) {
    if (!parts) {
      throw new TypeError(`Invalid URL: ${written}`);
    }
    this.#parts = parts;
    bind(this.#parameters, this.search, () => {
      this.#parts = changeUrl(this.href, "search", String(this.#parameters));
    });
  }

  static canParse(url, base) {
    return Boolean(parseUrl(text(url), base === undefined ? base : text(base)));
  }

  static parse(url, base) {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  get searchParams() {
    return this.#parameters;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}

Object.assign(globalThis, { URL, URLSearchParams });
