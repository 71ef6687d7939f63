import { chmodSync, chownSync, linkSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { bash, call, canary, edit, read, world, write } from "../support/world.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const latin1 = (text) => Buffer.from(text, "latin1");
const errors = ({ results }) => results.filter(({ isError }) => isError).map(({ text }) => text);

describe("edit and write", () => {
  test("line endings, BOMs, encodings and dollar signs survive", async () => {
    const forms = {
      "crlf.txt": (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
      "bom.txt": (text) => Buffer.from(`\uFEFF${text}`),
      "legacy.txt": (text) => latin1(text.replace("€", "\x80")),
      "wide.txt": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
    };
    const names = Object.keys(forms);
    const w = world({}, { git: false });
    for (const name of names)
      for (const path of [name, `whole/${name}`]) w.put(path, forms[name]("é €\none\ntwo\nend"));
    const run = await w.run([
      names.flatMap((name) => [read(name), read(`whole/${name}`)]),
      names.map((name) => edit(name, "one\ntwo", "$$ $&\n$' $1\nü")),
      names.map((name) => write(`whole/${name}`, "€\nnew\n")),
      edit("legacy.txt", "end", "→"),
    ]);
    for (const { text } of run.results.slice(0, 8)) expect(text).toContain("1\té €\n2\tone\n3\ttwo\n4\tend");
    expect(errors(run)).toEqual([expect.stringContaining("Windows-1252 has no U+2192")]);
    for (const name of names) {
      expect(readFileSync(w.path(name)), name).toEqual(forms[name]("é €\n$$ $&\n$' $1\nü\nend"));
      expect(readFileSync(w.path(`whole/${name}`)), name).toEqual(forms[name]("€\nnew\n"));
    }
  });

  test("a missed, ambiguous, empty or overlapping match changes nothing and says why", async () => {
    const files = {
      Makefile: "all:\n\tcc -o app\n",
      "a.go": "func a() {\n\tif x {\n\t\treturn total\n\t}\n\tgo()\n\tgo()\n}\n",
    };
    const w = world(files, { git: false });
    const edits = (...pairs) =>
      call("edit", { path: "a.go", edits: pairs.map((oldText) => ({ oldText, newText: "" })) });
    const run = await w.run([
      [read("Makefile"), read("a.go")],
      [
        edit("Makefile", "all:\n    cc -o app", "x"),
        edit("a.go", "if x {\n\treturn total", "x"),
        edit("a.go", "return totals + 1", "x"),
        edit("a.go", "go()", "x"),
        edit("a.go", "", "x"),
        edits("func a", "a() {"),
        edits("func a", "absent"),
        call("write", { path: "a.go" }),
        call("write", { path: "a.go", content: null }),
      ],
    ]);
    const expected = ["2\t→cc -o app", "3\t→→return total", "3\t\t\treturn total", "2 times (lines 5, 6)", "is empty"];
    expected.push("overlap", "oldText 2 is not in the file", "content", "content");
    expect(errors(run)).toEqual(expected.map((part) => expect.stringContaining(part)));
    for (const [name, content] of Object.entries(files)) expect(w.text(name)).toBe(content);
  });

  test("modes, owners and symbolic links are kept, and a hard link asks", async () => {
    const w = world({ run: "old", own: "old", target: "old", linked: "old", fixed: "old" }, { git: false });
    for (const [name, mode] of Object.entries({ run: 0o755, own: 0o600, fixed: 0o444 })) chmodSync(w.path(name), mode);
    if (process.getuid() === 0) chownSync(w.path("own"), 1234, 2345);
    symlinkSync("target", w.path("link"));
    linkSync(w.path("linked"), w.path("../elsewhere"));
    const names = ["run", "own", "link", "linked", "fixed"];
    const identity = () => names.map((name) => lstatSync(w.path(name))).map(({ mode, uid, gid }) => [mode, uid, gid]);
    const before = identity();
    const script = [names.map(read), names.map((name) => edit(name, "old", "new"))];
    const run = await w.run(script);
    expect(errors(run)).toEqual([expect.stringContaining("hard-linked"), expect.stringContaining("read-only")]);
    expect([...names, "target"].map(w.text)).toEqual(["new", "new", "new", "old", "old", "new"]);
    expect(identity()).toEqual(before);

    await w.mwk(["approve", (await w.approvals())[0].hash]);
    await w.run([read("linked"), edit("linked", "old", "new")]);
    expect([w.text("linked"), w.text("../elsewhere")]).toEqual(["new", "old"]);
    expect(readdirSync(w.cwd).sort()).toEqual([...names, "target"].sort());
  });

  test("ten edits of one file in one reply all land, however its path is spelt", async () => {
    const numbers = [...Array(10).keys()];
    const w = world({ "src/a.txt": numbers.map((n) => `old${n}\n`).join("") }, { git: false });
    symlinkSync("src", w.path("same"));
    const spellings = ["src/a.txt", "./src//a.txt", "same/a.txt", w.path("src/a.txt"), "src/../src/a.txt"];
    await w.run([read("src/a.txt"), numbers.map((n) => edit(spellings[n % 5], `old${n}`, `new${n}`))]);
    expect(w.text("src/a.txt")).toBe(numbers.map((n) => `new${n}\n`).join(""));
  });

  test("a file that is unread, or changed since it was read, is not overwritten", async () => {
    const w = world({ a: "first", b: "second", empty: "" }, { git: false });
    const run = await w.run([
      [write("b", "first"), edit("./b", "second", "x"), write("empty", "full"), write("new/deep/c", "made")],
      read("a"),
      () => {
        w.put("a", "first, by the person");
        return [edit("a", "first", "x"), write("a", "x"), edit("new/deep/c", "made", "edited")];
      },
    ]);
    expect(errors(run)).toEqual(
      [/Read the file first/, /Read the file first/, /has changed/, /has changed/].map((part) =>
        expect.stringMatching(part),
      ),
    );
    expect(["a", "b", "empty", "new/deep/c"].map(w.text)).toEqual(["first, by the person", "second", "full", "edited"]);
    const resumed = await w.run([[edit("new/deep/c", "edited", "x")]], { args: ["--continue"] });
    expect(resumed.results.at(-1).text).toContain("Read the file first");
  });

  test("a move in the shell does not let a later write destroy the moved content", async () => {
    const w = world({ a: "content of a", b: "content of b" }, { git: false });
    const run = await w.run([[read("a"), read("b")], bash("mv a ./a; mv b kept && mv a b"), write("b", "lost")]);
    expect(run.results.at(-1).text).toContain("has changed");
    expect([w.text("b"), w.text("kept")]).toEqual(["content of a", "content of b"]);
  });

  test("a secret value in a source file is hidden, survives edits, and is not replaced by its placeholder", async () => {
    const secret = canary();
    const source = `const a = 1;\nconst token = "${secret}";\nconst b = 2;\n`;
    const w = world(
      { ".env": `TOKEN=${secret}\n`, "a.js": source, "wide.txt": Buffer.from(`\uFEFF${secret}`, "utf16le") },
      { git: false },
    );
    const shown = source.replace(secret, "[redacted:TOKEN]");
    const run = await w.run(
      [
        [read("a.js"), read("wide.txt")],
        edit("a.js", '"[redacted:TOKEN]";\nconst b = 2', '"[redacted:TOKEN]";\nconst b = 3'),
        edit("a.js", "const token = 'x'", "y"),
        write("a.js", `// top\n${shown}// end\n`),
      ],
      { args: ["--json"] },
    );
    expect(errors(run)).toEqual([
      expect.stringContaining("[redacted:TOKEN]"),
      expect.stringContaining("placeholder over"),
    ]);
    expect(w.text("a.js")).toBe(source.replace("b = 2", "b = 3"));
    expect(run.stdout).toContain("-const b = 2;\\n+const b = 3;");
    expect(w.stored()).toMatch(/"lineage".*a\.js.*"content":"\w{64}".*"replaces":"\w{64}"/);
    w.expectNoLeak(run, secret);
  });
});

describe("read", () => {
  test("pages through a 10 MB file and edits it; lists folders; names what it cannot show", async () => {
    const big = Array.from({ length: 200_000 }, (_, n) => `line ${n + 1} ${"x".repeat(40)}\n`).join("");
    const w = world(
      { big, "src/a": "", "src/deep/b": "", blob: Buffer.from([1, 0, 2]), long: "😀".repeat(9000) },
      { git: false },
    );
    w.sh("mkfifo pipe; truncate -s 40M huge");
    const { results } = await w.run([
      [
        read("big"),
        call("read", { path: "big", offset: 199_999, limit: 1 }),
        call("read", { path: "big", offset: 200_001 }),
      ],
      ["src", "src/a", "blob", "long", "absent", "pipe", "huge"].map(read),
      edit("big", "line 150000 ", "changed "),
    ]);
    const expected = [
      "of 200000. Continue with offset",
      "199999\tline 199999 ",
      "only 200000 lines",
      "a\ndeep/",
      "empty file",
    ];
    expected.push(
      "binary file of 3 bytes",
      "more characters",
      "does not exist",
      "not a regular file",
      "32 MiB",
      "1 replacement",
    );
    expect(results.map(({ text }) => text)).toEqual(expected.map((part) => expect.stringContaining(part)));
    expect(results[0].text.length).toBeLessThan(52_000);
    expect(w.text("big") === big.replace("line 150000 ", "changed ")).toBe(true);
    expect(statSync(w.path("huge")).size).toBe(40 << 20);
  });

  test("a fake, empty, cut or oversized image is an error in words, and a whole one is attached", async () => {
    const wide = Buffer.from(PNG);
    wide.writeUInt32BE(9000, 16);
    const bad = {
      "fake.png": "not an image",
      "empty.jpg": "",
      "cut.png": PNG.subarray(0, -14),
      "cut.jpg": latin1("\xff\xd8\xff\xe0\0\x10JFIF"),
      "cut.webp": "RIFF\x10\0\0\0WEBPVP8 ",
      "wide.png": wide,
      "heavy.png": Buffer.concat([PNG, Buffer.alloc(4 << 20)]),
    };
    const w = world({ ...bad, "misnamed.jpg": PNG }, { git: false });
    const run = await w.run([Object.keys(bad).map(read), read("misnamed.jpg")]);
    expect(errors(run)).toHaveLength(Object.keys(bad).length);
    expect(run.requests[1].raw).not.toContain('"type":"image"');
    expect(run.requests[2].raw).toContain('"media_type":"image/png"');
    expect(run.requests[2].raw).toContain(PNG.toString("base64"));
  });
});
