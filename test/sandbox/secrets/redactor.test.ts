import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { inspect } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { hasPlaceholder, Redactor } from "../../../sandbox/secrets/redactor.ts";
import { learnFile } from "../../../sandbox/secrets/values.ts";

const VALUE = "q7Zp/2Lx+9Kd&4Vb8Nc1Mw6Rt3";
const PHRASE = "purple tiger 42 jumps";
const TOKEN = `ghp_${"a1B2c3".repeat(6)}`;
const pem = (type) =>
  generateKeyPairSync(type, { modulusLength: 1024, namedCurve: "P-256" }).privateKey.export({
    type: "pkcs8",
    format: "pem",
  });

function knowing(env = `API_TOKEN='${VALUE}'\nPASSPHRASE="${PHRASE}"\n`, name = ".env") {
  const redactor = new Redactor();
  learnFile(redactor, `/p/${name}`, Buffer.from(env));
  return redactor;
}

test("a known value is replaced in plain, URL, hex and base64 form", () => {
  const redactor = knowing();
  const hex = Buffer.from(VALUE).toString("hex");
  for (const form of [VALUE, encodeURIComponent(VALUE), hex, hex.toUpperCase()]) {
    expect(redactor.text(`a ${form} b`)).toBe("a [redacted:API_TOKEN] b");
  }
  for (const before of ["", "x", "me:"].flatMap((text) => [text, `${text}y`])) {
    for (const encoding of ["base64", "base64url"]) {
      const shown = redactor.text(Buffer.from(`${before}${VALUE}\n`).toString(encoding));
      expect(shown).toMatch(/^.{0,6}\[redacted:API_TOKEN\].{0,5}$/);
    }
  }
});

test("it cannot be made to print what it knows", () => {
  expect(inspect(knowing(), { depth: 9, showHidden: true }) + JSON.stringify(knowing())).not.toContain(VALUE);
});

test("ordinary settings leave source readable", () => {
  const env = `PORT=3000\nNODE_ENV=development\nPASSWORD=postgres\nAPI_KEY=your-api-key-goes-here\nMODEL=claude-sonnet-4-20250514
    TOKEN_URL=https://auth.example.com/oauth2/token\nDATABASE_URL=postgres://postgres:postgres@localhost:5432/app
    KEY_PATH=./certs/server2.key\nBUCKET=my-company-uploads-2024\nAUTH_ENABLED=true\nSECRET=changeme\nTIMEOUT=30000000`;
  expect(knowing(env).text(env)).toBe(env);
  const source = `const url = \`https://\${user}:\${password}@host.test\`; // https://user:password@host.test, git@host.test:a/b
    const HEAD = "-----BEGIN PRIVATE KEY-----"; function stripHeaderFromPkcs8Material() {} "AKIAIOSFODNN7EXAMPLE"
    http://localhost:3000/@me https://registry.test:8443/@scope/name task-runner-with-a-very-long-descriptive-name`;
  expect(new Redactor().text(source)).toBe(source);
});

test("the product's own source passes unchanged", () => {
  const files = ["kernel", "capabilities", "sandbox", "plugins"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((name) => name.endsWith(".ts"));
  expect(files.length).toBeGreaterThan(20);
  const redactor = new Redactor();
  expect(files.filter((file) => redactor.spans(readFileSync(file, "latin1")).length > 0)).toEqual([]);
});

test.each([
  [".env", "\ufeffexport DB_PASSWORD=hunter2hunter2 # old\r\n", "hunter2hunter2"],
  [".env", "# OLD_TOKEN=s3cr3t-value\n", "s3cr3t-value"],
  [".env", "URL=postgres://app:p%40ssw0rd99@db.internal/app\n", "p@ssw0rd99"],
  [".env", "HOOK=https://hooks.test/services/T0/x8Kq2Lm9Zp4Vb7Nc3Rt6\n", "x8Kq2Lm9Zp4Vb7Nc3Rt6"],
  [".env", "WHATEVER=0b7d41c6e29f0b7d41c6e29f\n", "0b7d41c6e29f0b7d41c6e29f"],
  [".npmrc", "//r.test/:_authToken=tok-12345678\n", "tok-12345678"],
  [".netrc", "machine h.test login me password open-sesame-9\n", "open-sesame-9"],
  [".pgpass", "db:5432:app:me:open-sesame-9\n", "open-sesame-9"],
  [".git-credentials", "https://me:open-sesame-9@h.test\n", "open-sesame-9"],
  [
    "credentials",
    "[default]\naws_secret_access_key = /wJalr7XUtnF3MI/K7MDENG9bPxRfi\n",
    "/wJalr7XUtnF3MI/K7MDENG9bPxRfi",
  ],
  ["credentials.json", '{"a":{"client_secret":"open-sesame-9"}}', "open-sesame-9"],
  ["secrets.yaml", "db:\n  password: open-sesame-9\n", "open-sesame-9"],
  ["master.key", "0b7d41c6e29f0b7d41c6e29f", "0b7d41c6e29f0b7d41c6e29f"],
  ["id_rsa", "canary-0b7d41c6e29f0b7d41c6e29f\n", "canary-0b7d41c6e29f0b7d41c6e29f"],
])("the value in %s %j is learnt", (name, content, value) => {
  expect(knowing(content, name).text(`is ${value}.`)).toMatch(/^is \[redacted:[\w.-]+\]\.$/);
});

test("tokens and URL credentials are replaced without being known", () => {
  expect(new Redactor().text(`${TOKEN} https://me:sword@fish@git.test/a`)).toBe(
    "[redacted:token] https://me:[redacted:url-credential]@git.test/a",
  );
});

test("a private key is replaced line by line: plain, in a diff, in grep's output and in JSON", () => {
  for (const key of ["rsa", "ec", "ed25519"].map(pem)) {
    const body = key.trim().split("\n").slice(1, -1);
    const numbered = key.split("\n").map((line, at) => `config/some/file.txt:${at}:${line}`);
    for (const text of [
      key,
      key.replace(/^/gm, "+"),
      numbered.join("\n"),
      JSON.stringify({ key }),
      key.slice(0, -28),
    ]) {
      const shown = new Redactor().text(text);
      for (const line of body) expect(shown).not.toContain(line.slice(0, 12));
      expect(shown.split("\n").length).toBe(text.split("\n").length);
    }
  }
});

const PARTS = [
  VALUE,
  PHRASE,
  TOKEN,
  pem("ec"),
  "https://me:Sw0rdfish@h.test/",
  "purple ",
  " ",
  "\n",
  "word",
  "\u{1f600}",
  "é",
];
const texts = fc.array(fc.constantFrom(...PARTS), { maxLength: 12 }).map((parts) => parts.join(" "));

test("any chunking gives the same result as the whole text, and a second pass changes nothing", () => {
  const redactor = knowing();
  const property = fc.property(texts, fc.integer({ min: 1, max: 90 }), (text, size) => {
    const stream = redactor.stream();
    let shown = "";
    for (let at = 0; at < text.length; at += size) shown += stream.push(text.slice(at, at + size));
    shown += stream.end();
    expect(shown).toBe(redactor.text(text));
    expect(redactor.text(shown)).toBe(shown);
    expect(hasPlaceholder(shown)).toBe(shown !== text);
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test("a stream holds back only its last word, and a bounded part of an endless one", () => {
  const stream = knowing().stream();
  expect(stream.push("one two\nthr")).toBe("one two\n");
  let shown = "";
  for (let round = 0; round < 200; round++)
    shown += stream.push(`${"x".repeat(97)}${VALUE.slice(0, 9)}`) + stream.push(VALUE.slice(9));
  expect(shown.length).toBeGreaterThan(20_000);
  expect((shown + stream.end()).replaceAll("[redacted:API_TOKEN]", "")).toBe(`thr${"x".repeat(97 * 200)}`);
});

test("spans are byte offsets in a file read as Latin-1", () => {
  const bytes = Buffer.from("é = pässwörd-123;");
  const [span] = knowing("PASSWORD=pässwörd-123").spans(bytes.toString("latin1"));
  expect(bytes.subarray(span.start, span.end).toString()).toBe("pässwörd-123");
});

test("a JSON web token loses its signature and keeps its claims", () => {
  const signed = [{ alg: "HS256" }, { role: "service" }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const text = `Bearer ${signed}.${Buffer.alloc(32, "signature").toString("base64url")} next`;
  expect(new Redactor().text(text)).toBe(`Bearer ${signed}.[redacted:signature] next`);
});
