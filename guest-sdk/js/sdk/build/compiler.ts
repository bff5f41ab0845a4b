// The compiler's access to files, tuned for a build's speed.

import ts from "typescript";
import { inPackage } from "./sdk.js";

/** Only the comments of a plugin and its packages become descriptions. */
const OF_PLATFORM = /\/node_modules\/(typescript|@types\/node|undici-types)\//;
const platformFiles = new Map<string, ts.SourceFile | undefined>();

/** Like `ts.createProgram`, but the platform's declarations are parsed once, and without their comments. */
export function createProgram(roots: string[], options: ts.CompilerOptions): ts.Program {
  const host = ts.createCompilerHost(options);
  const { getSourceFile } = host;
  host.getSourceFile = (path, version, ...rest) => {
    if (!OF_PLATFORM.test(path) || typeof version !== "object") return getSourceFile(path, version, ...rest);
    if (!platformFiles.has(path)) {
      platformFiles.set(
        path,
        getSourceFile(path, { ...version, jsDocParsingMode: ts.JSDocParsingMode.ParseNone }),
      );
    }
    return platformFiles.get(path);
  };
  return ts.createProgram(roots, options, host);
}

export function nodeTypes(): string {
  return inPackage("@types/node", "index.d.ts");
}
