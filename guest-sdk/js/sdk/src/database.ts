// The client for PostgreSQL and MySQL databases.

/** An object for `:name`, or a list for `$1` or `?`. A value is JSON, a bigint, a Uint8Array or a Date. */
export type Params = Readonly<Record<string, unknown>> | readonly unknown[];

/** A column of a result, with the database's name for its type, and the kind of its values. */
export interface Column {
  name: string;
  type: string;
  kind: string;
}

/** What a statement returned. */
export interface Rows<T> {
  columns: Column[];
  /** Decimals and times are strings, bytes are a Uint8Array, and an integer past 2^53 is a bigint. */
  rows: T[];
  /** How many rows the statement inserted, updated or deleted. */
  affected: number;
  /** Whether rows were left out, because of a limit on their number or their size. */
  truncated: boolean;
}

type Run = (sql: string, params: Params, maxRows: number | undefined) => Rows<unknown>;

/** One of the databases that the operator has granted. Each statement is a transaction of its own. */
export class Database {
  readonly #run: Run;

  constructor(run: Run) {
    this.#run = run;
  }

  /**
   * Runs a statement, or throws a `CallError` of the kind `statement`, `denied`, `timeout`, `unavailable` or
   * `uncertain`. Nothing checks that a row is a `T`.
   */
  query<T = Record<string, unknown>>(
    sql: string,
    params: Params = [],
    options: { maxRows?: number } = {},
  ): Rows<T> {
    return this.#run(sql, params, options.maxRows) as Rows<T>;
  }

  /** Runs a statement that writes, and returns how many rows it inserted, updated or deleted. */
  execute(sql: string, params: Params = []): number {
    return this.query(sql, params).affected;
  }
}
