// The interfaces in `world/deps`, as componentize-js binds them.

declare module "wasi:io/poll@0.2.0" {
  export interface Pollable extends Disposable {
    ready(): boolean;
  }

  export interface Source extends Disposable {
    subscribe(): Pollable;
  }

  export function poll(pollables: Pollable[]): Uint32Array;
}

declare module "wasi:clocks/monotonic-clock@0.2.0" {
  export function subscribeDuration(nanoseconds: bigint): import("wasi:io/poll@0.2.0").Pollable;
}

declare module "wasi:http/types@0.2.0" {
  import type { Source } from "wasi:io/poll@0.2.0";

  export type Variant = { tag: string; val?: unknown };
  export type StreamError = { tag: "closed" } | { tag: "last-operation-failed"; val: Disposable };

  export interface Future<T> extends Source {
    /** Returns the result. Call this only once, and only when the future is ready. */
    get(): { val: { tag: "ok"; val: T } | { tag: "err"; val: Variant } };
  }

  export function httpErrorCode(error: Disposable): Variant | undefined;

  export class Fields {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
    [Symbol.dispose](): void;
  }

  export class OutgoingRequest {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: Variant): void;
    setScheme(scheme: Variant): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
    [Symbol.dispose](): void;
  }

  export class OutgoingBody {
    static finish(body: OutgoingBody, trailers: undefined): void;
    write(): Source & { checkWrite(): bigint; write(bytes: Uint8Array): void };
    [Symbol.dispose](): void;
  }

  export interface IncomingResponse extends Disposable {
    status(): number;
    headers(): Fields;
    consume(): IncomingBody;
  }

  export class IncomingBody {
    static finish(body: IncomingBody): Future<Fields | undefined>;
    stream(): Source & { read(length: bigint): Uint8Array };
    [Symbol.dispose](): void;
  }
}

declare module "wasi:http/outgoing-handler@0.2.0" {
  import type { Future, IncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.0";

  export function handle(request: OutgoingRequest, options: undefined): Future<IncomingResponse>;
}
