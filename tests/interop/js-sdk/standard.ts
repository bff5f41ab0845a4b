// Ordinary uses of the standard library and of Node's modules. Each must give in a plugin what it gives in Node.

import assert from "node:assert/strict";
import crypto, { createHash, createHmac, randomBytes, randomInt, timingSafeEqual } from "node:crypto";
import { EventEmitter, once } from "node:events";
import path from "node:path";
import querystring from "node:querystring";
import { Readable, Transform, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import url, { fileURLToPath } from "node:url";
import { format, inspect, isDeepStrictEqual, promisify, types } from "node:util";
import { gunzipSync, gzipSync } from "node:zlib";
import * as cheerio from "cheerio";

const LOCALES = [undefined, "en-GB", "en-IN", "de-DE", "fr-FR", "es-ES", "ja-JP", "ru-RU", "sv-SE", "ar-EG"];
const ZONES = [
  "UTC",
  "Asia/Tokyo",
  "America/New_York",
  "Europe/Berlin",
  "asia/kolkata",
  "Australia/Lord_Howe",
];
const DATES = [
  "2024-03-10T06:59:59.123Z",
  "2024-03-10T07:00Z",
  "1961-08-04T15:04:05Z",
  "2061-12-31T23:30Z",
].map((it) => new Date(it));
const NUMBERS = [
  0,
  -0,
  1,
  2,
  -1.005,
  0.000123,
  12.5,
  999.9996,
  1234.5,
  -21_000,
  999_999,
  1234567.891,
  2.5e13,
  Number.NaN,
];
const WORDS =
  `zebra Äpfel apple Apple éclair eclair Éclair e\u0301clair résumé resume Straße strasse Strasse æon aeon
  øl ol Åsa ñu nz file10 file2 file02 a-b ab a_b 10 9 Ёж еж ωμέγα 😀 ﬁn fin $5 Łódź`.split(/\s+/);
const MIXED_CASES = "a-K k\u212a Sſ ßẞ ÿŸ å\u212b ıİ \u{10400}\u{10428} [^_`], 1\n";

const byLocale = (work: (locale: string | undefined) => unknown) => () => LOCALES.map(work);
const numbers = (options: Intl.NumberFormatOptions) =>
  byLocale((locale) => NUMBERS.map((it) => it.toLocaleString(locale, options)));
const dates = (options: Intl.DateTimeFormatOptions) =>
  byLocale((locale) =>
    ZONES.map((timeZone) => DATES.map((it) => it.toLocaleString(locale, { ...options, timeZone }))),
  );
const money = (currency: string) => numbers({ style: "currency", currency })();
const sorted = (options: Intl.CollatorOptions) =>
  byLocale((locale) => WORDS.toSorted((left, right) => left.localeCompare(right, locale, options)));

function thrownBy(work: () => unknown): string {
  try {
    return `no error, but ${work()}`;
  } catch (error) {
    return (error as Error).name;
  }
}

const CASES: Record<string, () => unknown> = {
  numbers: numbers({}),
  "fraction digits": numbers({ minimumFractionDigits: 2, maximumFractionDigits: 2, useGrouping: false }),
  "significant digits": numbers({
    minimumSignificantDigits: 2,
    maximumSignificantDigits: 3,
    signDisplay: "exceptZero",
  }),
  percents: numbers({ style: "percent", maximumFractionDigits: 1 }),
  currencies: () => ["USD", "eur", "JPY", "KWD", "CHF"].map(money),
  "currency names": numbers({
    style: "currency",
    currency: "EUR",
    currencyDisplay: "name",
    maximumFractionDigits: 0,
  }),
  accounting: numbers({ style: "currency", currency: "USD", currencySign: "accounting" }),
  units: numbers({ style: "unit", unit: "kilometer-per-hour", unitDisplay: "long" }),
  "compact numbers": numbers({ notation: "compact" }),
  "compact words": numbers({ notation: "compact", compactDisplay: "long", maximumFractionDigits: 1 }),
  "compact money": numbers({ notation: "compact", style: "currency", currency: "USD" }),
  "parts of numbers": byLocale((it) =>
    Intl.NumberFormat(it, { style: "currency", currency: "EUR" }).formatToParts(-12345.6),
  ),
  "bigints and arrays": byLocale((it) => [
    (2n ** 70n).toLocaleString(it),
    [1e4, null, DATES[0]].toLocaleString(it ?? []),
  ]),
  dates: dates({}),
  "dates and times apart": byLocale((it) =>
    DATES.map((date) => [date.toLocaleDateString(it), date.toLocaleTimeString(it)]),
  ),
  "full dates": dates({ dateStyle: "full", timeStyle: "full" }),
  "medium dates": dates({ dateStyle: "medium", timeStyle: "long" }),
  "dates in words": dates({ weekday: "long", year: "numeric", month: "long", day: "numeric" }),
  "times of 24 hours": dates({ hour: "2-digit", minute: "2-digit", hour12: false, timeZoneName: "short" }),
  "short years": dates({ year: "2-digit", month: "short", second: "2-digit", fractionalSecondDigits: 2 }),
  "parts of dates": byLocale((it) => {
    const dates = new Intl.DateTimeFormat(it, { timeZoneName: "longOffset", timeZone: "Asia/Kathmandu" });
    return [dates.formatToParts(0), dates.resolvedOptions()];
  }),
  "relative times": byLocale((it) => {
    const times = new Intl.RelativeTimeFormat(it, { numeric: "auto" });
    return [-2000, -21, -2, -1, 0, 1, 1.5, 3].map((value) => [
      times.format(value, "day"),
      times.format(value, "hours"),
    ]);
  }),
  lists: byLocale((it) =>
    [0, 1, 2, 5].map((n) =>
      new Intl.ListFormat(it, { type: "disjunction" }).format(["a", "o", "c", "d", "e"].slice(0, n)),
    ),
  ),
  plurals: byLocale((it) => NUMBERS.map((value) => new Intl.PluralRules(it).select(value))),
  ordinals: () =>
    [1, 2, 3, 11, 22].map((it) => new Intl.PluralRules("en-US", { type: "ordinal" }).select(it)),
  "sorting ideographs": () =>
    [undefined, "ja-JP"].map((it) =>
      "東京 大阪 한국 かな カナ a".split(" ").sort(new Intl.Collator(it).compare),
    ),
  sorting: sorted({}),
  "sorting by number": sorted({ numeric: true, sensitivity: "base" }),
  "sorting capitals first": sorted({ caseFirst: "upper" }),
  "supported values": () => Intl.supportedValuesOf("timeZone"),
  "wrong options": () => [
    thrownBy(() => new Date().toLocaleString("en-US", { timeZone: "Mars/Olympus" })),
    thrownBy(() => (1).toLocaleString("en-US", { style: "currency" })),
    thrownBy(() => (1).toFixed(1) + (1).toLocaleString("en-US", { maximumFractionDigits: -1 })),
    new Date(Number.NaN).toLocaleDateString(),
  ],
  "upper and lower case": () => [
    ["istanbul".toLocaleUpperCase("tr"), "IŞIK İ".toLocaleLowerCase("tr-TR"), "i ß ǆ ŉ".toLocaleUpperCase()],
    ["ΟΔΟΣ ΣΑΣ. Σ İ".toLowerCase(), /straße/iu.test("STRAßE"), /^[а-я]+$/i.test("ЖУК")],
  ],
  normalize: () =>
    ["NFC", "NFD", "NFKC", "NFKD"].map((form) => "Crème bru\u0302lée ﬁ ½ 한 Å".normalize(form)),
  "properties of characters": () => [
    "Crème, 東京 42 😀".match(/[\p{L}\p{N}]+|\p{Extended_Pictographic}/gu),
    "Crème".normalize("NFD").replace(/\p{Diacritic}/gu, ""),
    "aЖ1".split(/[^\P{Script=Cyrillic}]/u),
    [/\p{Lu}/u.source, /\p{Lu}/u instanceof RegExp, /\\p{2}/u.test("\\pp")],
  ],
  "properties in either case": () =>
    [/\p{Ll}/giu, /\p{Lu}/giu, /[^\p{Lu}]/giu, /\P{Lu}/giu, /\p{ASCII}/giu].map((it) =>
      "aA1ÿßẞſ\u212a\u{10400}\u{10428}".match(it),
    ),
  "patterns in either case": () =>
    [
      ...[/k/giu, /ß/giu, /[Ÿ]/giu, /\u{10400}+/giu, /\ud801\udc28/giu, /\x53|\u00e5|\cJ/giu, /[^a-z]/giu],
      ...[
        /[k-]/giu,
        /[-k]/giu,
        /[a-k-s]/giu,
        /[+--k]/giu,
        /[a-k--.]/giu,
        /[s^-k]/giu,
        /[[k\]\b]/giu,
        /a-k/giu,
        /[^^k]/giu,
      ],
      ...[/\w+/giu, /\W/giu, /[^\W_]/giu, /[\w-]+/giu, /\b./giu, /\B./giu, /[\p{N}ß]/giu, /(?<=k)./giu],
      ...[/(?<kind>ÿ)\k<kind>/giu, /(ÿ)\1/giu, new RegExp(/k/iu, "g"), new RegExp(/k/, "giu")],
      ...["k", "[^k]", "[[a-z]--k]", "[[a-z]&&[k-s]]", "[^[^ß]]", "[\\W]", "[\\w]"].map(
        (it) => new RegExp(it, "giv"),
      ),
    ].map((it) => [String(it), MIXED_CASES.match(it), MIXED_CASES.split(it)]),
  "all letters in either case": () => {
    const letters = Array.from({ length: 0x1f000 }, (_, it) => String.fromCodePoint(it)).filter(
      (it) => it.toLowerCase() !== it.toUpperCase(),
    );
    const [all, latin] = [letters.join(""), letters.filter((it) => it <= "ÿ").join("")];
    // The engine has other code for a text of Latin-1.
    return letters.map(
      (it) => `${all.match(new RegExp(it, "giu"))} ${latin.match(new RegExp(`[${it}]`, "giu"))}`,
    );
  },
  Buffer: () => {
    const bytes = Buffer.concat([Buffer.from("é😀?>"), Buffer.from("fffe", "hex")]);
    const texts = (["utf8", "base64", "base64url", "hex", "latin1"] as const).map((it) => bytes.toString(it));
    return [
      texts,
      Buffer.from("_-8", "base64url"),
      bytes.readUInt32BE(1),
      Buffer.byteLength("é"),
      globalThis.Buffer.isBuffer(bytes),
    ];
  },
  hashes: () => [
    ["md5", "sha1", "SHA256", "sha512", "sha3-256"].map((it) =>
      createHash(it).update("é").update("ff", "hex").digest("hex"),
    ),
    createHmac("sha256", "key").update(Buffer.from("text")).digest("base64url"),
    crypto.pbkdf2Sync("password", "salt", 3, 8, "sha256"),
    crypto.scryptSync("password", "salt", 8, { N: 16 }),
    [
      timingSafeEqual(Buffer.from("a"), Buffer.from("a")),
      timingSafeEqual(Buffer.from("a"), Buffer.from("b")),
    ],
  ],
  "random values": async () => [
    [randomBytes(70_000).length, (await promisify(randomBytes)(3)).length, crypto.randomUUID().length],
    [...new Set(Array.from({ length: 200 }, () => randomInt(5, 8)))].sort(),
  ],
  paths: () => [
    path.join("a", "../b", "c.txt"),
    path.parse("/a/b.tar.gz"),
    path.posix.relative("/a/b", "/a/c"),
    path.resolve("/a", "b"),
    ["txt", ".txt", ""].map((ext) => path.format({ name: "a", ext })),
  ],
  URLs: () => [
    [new url.URL("https://bücher.example/a b").href, String(new url.URLSearchParams({ a: "é &" }))],
    [url.parse("http://a.example/b?c=1&c=2", true).query, fileURLToPath("file:///a%20b")],
    [URL.canParse("a"), URL.canParse("a", new URL("http://b.example")), URL.parse("a"), URL.parse("a:b")],
    path.isAbsolute(fileURLToPath(import.meta.url)),
    [querystring.stringify({ a: [1, 2], b: "é " }), querystring.parse("a=1&b=%C3%A9+")],
  ],
  util: async () => [
    inspect({ a: [1n, "b"], m: new Map([[1, { c: new Set([2]) }]]), d: DATES[0] }),
    format("%s has %d %j", "Ada", 2, { a: 1 }, [3]),
    [isDeepStrictEqual(new Set([1]), new Set([1])), isDeepStrictEqual([1], ["1"]), types.isDate(DATES[0])],
    await promisify(setTimeout)(1, "slept"),
  ],
  assert: () => [
    thrownBy(() => assert.deepEqual(new Map([[1, 2]]), new Map([[1, 3]]))),
    thrownBy(() => assert.equal(1, 1)),
  ],
  events: async () => {
    const emitter = new (class extends EventEmitter {})();
    process.nextTick(() => setImmediate(() => emitter.emit("done", 1, 2)));
    return [await once(emitter, "done"), emitter.listenerCount("done"), await sleep(1, "slept")];
  },
  streams: async () => {
    const [written, decoder] = [[] as string[], new StringDecoder()];
    const shout = new Transform({ transform: (piece, _, done) => done(null, String(piece).toUpperCase()) });
    const sink = new Writable({ write: (piece, _, done) => done(void written.push(String(piece))) });
    await pipeline(Readable.from(["a", "b"]), shout, sink);
    return [
      written,
      decoder.write(Buffer.of(0xc3)),
      decoder.end(Buffer.of(0xa9)),
      String(gunzipSync(gzipSync("é"))),
    ];
  },
  cheerio: () => {
    const $ = cheerio.load("<ul><li><a href=/a>A &amp; B</a><li><a href='/b'>C</ul>");
    return [
      $("li a")
        .toArray()
        .map((it) => [$(it).text(), $(it).attr("href")]),
      $.html(),
    ];
  },
};

/** The result of each case by its name, as JSON. */
export async function results(): Promise<string> {
  const found: Record<string, unknown> = {};
  for (const [name, work] of Object.entries(CASES)) {
    found[name] = await Promise.resolve()
      .then(work)
      .catch((error) => ({ thrown: String(error) }));
  }
  return JSON.stringify(found);
}

export function countLinks(html: string): number {
  return cheerio.load(html)("p a").length;
}

const REFUSED = {
  locale: () => (1).toLocaleString(["fi", "FI"].join("-")),
  options: () => new Date().toLocaleString("en-US", JSON.parse('{"month": "narrow"}')),
  calendar: () => new Date().toLocaleDateString("th-TH"),
  digraphs: () => "ch".localeCompare("d", "cs-CZ"),
  script: () => "ก".localeCompare("ข"),
  future: () => new Date("2150-07-01").toLocaleString("en-US", { timeZone: "Europe/Berlin" }),
  segmenter: () => new Intl.Segmenter(),
  property: () => new RegExp(`\\p{${["Script", "Thai"].join("=")}}`, "u"),
  textsInClass: () => ["[\\q{ok}]"].map((it) => new RegExp(it, "iv")),
  newCharacter: () => "㋿".normalize("NFKC"),
  hash: () => createHash("blake2b512"),
};

/** Does what a plugin cannot do rightly. */
export function refused(what: keyof typeof REFUSED): unknown {
  return REFUSED[what]();
}
