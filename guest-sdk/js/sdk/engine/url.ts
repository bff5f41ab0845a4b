// `URL.canParse` and `URL.parse`, which the engine lacks.

URL.parse = (url, base) => {
  try {
    return base === undefined ? new URL(url) : new URL(url, String(base));
  } catch {
    return null;
  }
};

URL.canParse = (url, base) => URL.parse(url, base) !== null;
