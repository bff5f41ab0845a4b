// JSON that is handled as text, since parsing would drop all but the last member of one name.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

/** Parses JSON, but leaves each outermost member of this `name` as its text, without spaces or needless escapes. */
export function parseExcept(name, json) {
  const [tokens, key, parts] = [json.match(TOKEN), JSON.stringify(name), []];
  for (let index = 0; index < tokens.length; ) {
    if (tokens[index - 2] !== key || tokens[index - 1] !== ":") {
      parts.push(tokens[index++]);
      continue;
    }
    let [text, depth] = ["", 0];
    do {
      const token = tokens[index++];
      depth += opens(token) - closes(token);
      text += token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
    } while (depth > 0 && index < tokens.length);
    parts.push(JSON.stringify(text));
  }
  return JSON.parse(parts.join(""));
}

export function indented(json) {
  let depth = 0;
  const withSpace = (token, index, tokens) => {
    const previous = tokens[index - 1];
    depth += opens(previous) - closes(token);
    const beginsLine = previous === "," || opens(previous) !== closes(token);
    if (beginsLine) return `\n${"  ".repeat(depth)}${token}`;
    return previous === ":" ? ` ${token}` : token;
  };
  return json.match(TOKEN).map(withSpace).join("");
}
