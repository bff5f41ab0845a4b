// Loads a project into the compiler, and checks its types.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import ts from "typescript";
import { createProgram, nodeTypes } from "./compiler.js";
import { locationOf, Mistake } from "./mistake.js";
import { inSdk, isInSdk } from "./sdk.js";

const MAX_REPORTED = 10;
/** The compiler options that apply unless the project's `tsconfig.json` sets them. */
const DEFAULTS: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2023,
  module: ts.ModuleKind.Preserve,
  lib: ["lib.es2023.d.ts", "lib.webworker.d.ts"],
  allowJs: true,
  checkJs: true,
  skipLibCheck: true,
};
/** Options that always apply. Otherwise a schema would lose its nulls, or allow anything if untyped. */
const REQUIRED: ts.CompilerOptions = { noEmit: true, strictNullChecks: true, noImplicitAny: true };
const IMPLICIT_ANY = [7006, 7019, 7031];
/** A member or an export that does not exist. */
const MISSING = [2305, 2339, 2353, 2551, 2561, 2724];
const NAMES_MCP = /'(McpServer|Extra|"toolcell\/mcp"|(Tool|Resource)Config[^']*)'/;
const MCP_SUPPORT = "toolcell/mcp does not support it. It has tools, resources, logging and progress.";

export interface Project {
  program: ts.Program;
  entry: ts.SourceFile;
  /** Whether the plugin imports `toolcell/mcp`. */
  hasServer: boolean;
}

/** Node's types take long to read, so they are added only if the project does not check without them. */
export function loadProject(folder: string): Project {
  try {
    return load(folder, []);
  } catch (error) {
    if (!(error instanceof Mistake)) throw error;
    return load(folder, [nodeTypes()]);
  }
}

function load(folder: string, platform: string[]): Project {
  const path = ["index.ts", "index.js"].map((name) => resolve(folder, "src", name)).find(existsSync);
  if (!path) throw new Mistake("expected the plugin's tools in src/index.ts or src/index.js");
  const { options, fileNames } = readConfig(resolve(folder));
  const declarations = fileNames.filter((name) => name.endsWith(".d.ts") && !isInSdk(name));
  const settings: ts.CompilerOptions = {
    ...DEFAULTS,
    ...options,
    ...REQUIRED,
    types: options.types?.filter((name) => name !== "node") ?? [],
    paths: { ...options.paths, toolcell: [inSdk("src/index.ts")], "toolcell/mcp": [inSdk("src/mcp.ts")] },
    pathsBasePath: options.pathsBasePath ?? resolve(folder),
  };
  const program = createProgram([path, inSdk("src/index.ts"), ...declarations, ...platform], settings);
  const own = program.getSourceFiles().filter((file) => !isInSdk(file.fileName));
  report([...program.getOptionsDiagnostics(), ...own.flatMap((it) => program.getSyntacticDiagnostics(it))]);
  const hasServer = program.getSourceFile(inSdk("src/mcp.ts")) !== undefined;
  // A server's schemas do not come from types, so one in plain JavaScript needs none.
  const counts = (it: ts.Diagnostic) =>
    !hasServer || !/js$/.test(it.file?.fileName ?? "") || isUnsupported(it);
  report(own.flatMap((file) => program.getSemanticDiagnostics(file)).filter(counts));
  const entry = program.getSourceFile(path);
  if (!entry) throw new Mistake(`${path} cannot be read`);
  return { program, entry, hasServer };
}

function isUnsupported({ code, messageText }: ts.Diagnostic): boolean {
  return MISSING.includes(code) && NAMES_MCP.test(ts.flattenDiagnosticMessageText(messageText, "\n"));
}

function readConfig(folder: string): Pick<ts.ParsedCommandLine, "options" | "fileNames"> {
  const path = join(folder, "tsconfig.json");
  if (!existsSync(path)) return { options: {}, fileNames: [] };
  const config = ts.parseJsonSourceFileConfigFileContent(
    ts.readJsonConfigFile(path, ts.sys.readFile),
    ts.sys,
    folder,
  );
  report(ts.getConfigFileParsingDiagnostics(config));
  return config;
}

function report(diagnostics: readonly ts.Diagnostic[]): void {
  if (diagnostics.length === 0) return;
  const lines = diagnostics.slice(0, MAX_REPORTED).map(explain);
  if (diagnostics.length > MAX_REPORTED) lines.push(`and ${diagnostics.length - MAX_REPORTED} more`);
  throw new Mistake(lines.join("\n"));
}

function explain(diagnostic: ts.Diagnostic): string {
  const { file, start = 0, code, messageText } = diagnostic;
  let message = ts.flattenDiagnosticMessageText(messageText, "\n");
  if (isUnsupported(diagnostic)) message += ` ${MCP_SUPPORT}`;
  if (IMPLICIT_ANY.includes(code)) {
    const example = file?.fileName.endsWith("js") ? "@param {string} name" : "name: string";
    message += ` Give it a type, as in \`${example}\`.`;
  }
  return `${file ? locationOf(file, start) : "tsconfig.json"}: ${message}`;
}
