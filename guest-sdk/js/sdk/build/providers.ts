// Reads an exported function that is tagged `@provider`.

import ts from "typescript";
import { PLACEHOLDER, READ_AS, type Schema } from "../component/schemas/schema.js";
import { Mistake } from "./mistake.js";
import type { Input } from "./parameters.js";
import { SchemaWriter } from "./schema.js";
import type { Exported } from "./tools.js";

export interface Provider {
  /** The provider's entry in the plugin's descriptor. */
  descriptor: {
    name: string;
    description: string;
    global: boolean;
    binary: boolean;
    uri?: string;
    media_type?: string;
  };
  parameters: Schema;
  inputs: Input[];
}

export function readProvider(exported: Exported, checker: ts.TypeChecker): Provider {
  const { name, node, description, tags, inputs, parameters, returned } = exported;
  const textOf = (wanted: string) => {
    const tag = tags.find((it) => it.name === wanted);
    return tag && ts.displayPartsToString(tag.text).trim();
  };
  const result = new SchemaWriter(checker, "result").schemaOf(returned, node, "the result");
  if (result.type !== "string")
    throw Mistake.at(node, "a provider must return either a string or a Uint8Array.");

  const [uri, mediaType, isGlobal] = [textOf("uri"), textOf("mediaType"), textOf("global") !== undefined];
  const [required] = parameters.required ?? [];
  if (isGlobal && required) {
    throw Mistake.at(node, `a global provider is read with no request, so '${required}' must be optional.`);
  }
  if (uri !== undefined) checkUri(uri, parameters, node);
  const binary = result[READ_AS] === "bytes";
  return {
    descriptor: {
      name,
      description,
      global: isGlobal,
      binary,
      ...(uri && { uri }),
      ...(mediaType && { media_type: mediaType }),
    },
    parameters,
    inputs,
  };
}

function checkUri(uri: string, parameters: Schema, node: ts.Node): void {
  if (!/^[a-z][\w+.-]*:\S*$/i.test(uri))
    throw Mistake.at(node, "expected a URI after @uri, as in `@uri notes:///{id}`");
  for (const [, part = ""] of uri.matchAll(/\{([^}]*)\}/g)) {
    const schema = parameters.properties?.[part];
    const isInferred = parameters[PLACEHOLDER] ?? schema?.[PLACEHOLDER];
    if (schema && (isInferred || [schema.type].flat().includes("string"))) continue;
    throw Mistake.at(node, `the URI has {${part}}, so the provider needs a parameter \`${part}: string\`.`);
  }
}
