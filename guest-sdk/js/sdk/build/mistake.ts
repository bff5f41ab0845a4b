import { relative } from "node:path";
import type ts from "typescript";

/** A fault that the author can mend. It is shown without a stack. */
export class Mistake extends Error {
  static at(node: ts.Node, message: string): Mistake {
    return new Mistake(`${placeOf(node.getSourceFile(), node.getStart())}: ${message}`);
  }
}

/** As `src/index.ts:3:14`. */
export function placeOf(file: ts.SourceFile, position: number): string {
  const { line, character } = file.getLineAndCharacterOfPosition(position);
  return `${relative(".", file.fileName)}:${line + 1}:${character + 1}`;
}
