// The database client's call to the host, and the JSON on either side of it.

import { query } from "toolcell:plugin/databases@0.1.0";
import { fromBase64, toBase64 } from "../src/base64.js";
import { type Column, Database, type Rows } from "../src/database.js";
import { CallError } from "../src/error.js";
import { payloadOf } from "./failure.js";

/** A string, or a number with so many digits that a float may round it. */
const STRING_OR_LONG_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.]{15,}(?:[eE][+-]?\d+)?/g;

export function openDatabase(name: string): Database {
  return new Database((sql, params, maxRows) => {
    const isList = Array.isArray(params);
    const values = Object.entries(isList ? [...params] : params).map(
      ([key, value]) => (isList ? "" : `${JSON.stringify(key)}:`) + write(value, true),
    );
    const written = isList ? `[${values}]` : `{${values}}`;
    const request = `{"sql":${JSON.stringify(sql)},"params":${written},"max_rows":${write(maxRows, false)}}`;
    let answer: string;
    try {
      answer = query(String(name), request);
    } catch (thrown) {
      const { kind, message } = JSON.parse(payloadOf<string>(thrown));
      throw new CallError(kind, message);
    }
    return read(answer);
  });
}

/** Writes JSON in which a bigint keeps its digits. Within an object, a date is a plain string. */
function write(value: unknown, isTyped: boolean): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new TypeError(`a parameter is ${value}; pass it as a string`);
  }
  if (value instanceof Uint8Array) return JSON.stringify({ $bytes: toBase64(value) });
  if (value instanceof Date && isTyped) return JSON.stringify({ $timestamp: value.toISOString() });
  if (Array.isArray(value)) return `[${Array.from(value, (item) => write(item, isTyped))}]`;
  if (typeof value !== "object" || value === null || "toJSON" in value)
    return JSON.stringify(value) ?? "null";
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([key, member]) => `${JSON.stringify(key)}:${write(member, false)}`)}}`;
}

function read(json: string): Rows<unknown> {
  const answer: Rows<unknown[]> = JSON.parse(json.replace(STRING_OR_LONG_NUMBER, quoteIfRounded));
  const objectOf = (row: unknown[]) =>
    Object.fromEntries(answer.columns.map((column, index) => [column.name, convert(row[index], column)]));
  return { ...answer, rows: answer.rows.map(objectOf) };
}

/** Makes a string of a number that a float cannot hold. */
function quoteIfRounded(token: string): string {
  if (token.startsWith('"')) return token;
  const isExact = /[.eE]/.test(token) ? String(Number(token)) === token : Number.isSafeInteger(Number(token));
  return isExact ? token : `"${token}"`;
}

function convert(value: unknown, column: Column): unknown {
  if (column.kind === "json") return value;
  if (Array.isArray(value)) return value.map((item) => convert(item, column));
  if (typeof value !== "string") return value;
  if (column.kind === "bytes") return fromBase64(value);
  if (column.kind === "integer") return BigInt(value);
  return column.kind === "float" ? Number(value) : value;
}
