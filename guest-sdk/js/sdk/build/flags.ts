// Finds out whether a plugin may have a pattern with the flag `i` and the flag `u` or `v`.

import ts from "typescript";

const FLAGS = "(?=[a-z]*i)(?=[a-z]*[uv])[dgimsuvy]{2,7}";
// Words such as `guid`, `div` and `vi` are flags too, so these look at what is around them.
const IN_LITERAL = new RegExp(`/${FLAGS}(?!\\.[cm]?[jt]s)[.,;)\\]\\s]`);
const IN_CALL = new RegExp(`\\bRegExp\\((.*|[^;]*),\\s*["\`]${FLAGS}["\`]\\s*\\)`);

/** Computed flags count only in the author's `own` code, because many packages copy patterns with their flags. */
export function mayFoldCases(code: string, own: string): boolean {
  if (IN_LITERAL.test(code) || IN_CALL.test(code)) return true;
  return own.includes("RegExp") && computesFlags(ts.createSourceFile("own.ts", own, ts.ScriptTarget.Latest));
}

function computesFlags(node: ts.Node): boolean {
  if (
    ts.isCallOrNewExpression(node) &&
    ts.isIdentifier(node.expression) &&
    node.expression.text === "RegExp"
  ) {
    const flags = node.arguments?.[1];
    if (flags && !ts.isStringLiteralLike(flags)) return true;
  }
  return ts.forEachChild(node, computesFlags) ?? false;
}
