import { relative } from "node:path";
import type ts from "typescript";

/** An error that the plugin's author can fix. It is shown without a stack. */
export class Mistake extends Error {
  static at(node: ts.Node, message: string): Mistake {
    return new Mistake(`${locationOf(node.getSourceFile(), node.getStart())}: ${message}`);
  }
}

/** Formats a position like `src/index.ts:3:14`. */
export function locationOf(file: ts.SourceFile, position: number): string {
  const { line, character } = file.getLineAndCharacterOfPosition(position);
  return `${relative(".", file.fileName)}:${line + 1}:${character + 1}`;
}
