import { applyPatch } from "diff";
import fc from "fast-check";
import { expect, test } from "vitest";
import { unifiedDiff } from "../../../../capabilities/files/diff.ts";
import { View } from "../../../../capabilities/files/view.ts";
import { spliceEdits } from "../../../../plugins/tools/files/edits.ts";
import { page } from "../../../../plugins/tools/files/page.ts";
import { decode, encode } from "../../../../plugins/tools/files/text.ts";
import { Redactor } from "../../../../sandbox/secrets/redactor.ts";

const SEEDED = { seed: 20, numRuns: 400 };
const SECRET = "x7Kq92mVbn41Zr";

function edited(real, edits) {
  const redactor = new Redactor();
  redactor.learn(SECRET, "TOKEN");
  const view = new View(Buffer.from(real), redactor);
  const splices = spliceEdits(decode(view.bytes), edits);
  return Array.isArray(splices) ? view.apply(splices) : splices;
}

const ENCODINGS = {
  plain: (text) => Buffer.from(text),
  bom: (text) => Buffer.from(`\uFEFF${text}`),
  legacy: (text) => Buffer.from(`\xe9 ${text}`, "latin1"),
  little: (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  big: (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
};
const encodings = fc.constantFrom(...Object.keys(ENCODINGS));
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(""));

test("an edit changes its own bytes and no others, whatever the encoding, line endings and secrets around it", () => {
  const around = textOf("a", "é", " ", "\t", "\n", "\r\n", "$&", ` ${SECRET} `);
  const replacement = textOf("b", "ü", "$$", "$&", "$'", "$1", " ");
  fc.assert(
    fc.property(encodings, around, around, replacement, (name, before, after, newText) => {
      const file = (middle) => ENCODINGS[name](`${before}<${middle}>${after}<${middle}>`);
      expect(edited(file("WORD"), [{ oldText: "WORD", newText, all: true }])).toEqual(file(newText));
    }),
    SEEDED,
  );
});

test("an edit given with LF means the same in a file with any line endings", () => {
  const endings = fc.array(fc.constantFrom("\n", "\r\n"), { minLength: 2, maxLength: 8 });
  fc.assert(
    fc.property(endings, fc.nat(), fc.nat(), textOf("x", "😀", "\n"), (ends, one, other, newText) => {
      const text = ends.map((end, index) => `line ${index}${end}`).join("");
      const plain = text.replaceAll("\r\n", "\n");
      const [start, end] = [one % plain.length, other % plain.length].sort((a, b) => a - b);
      const oldText = plain.slice(start, end + 1);
      fc.pre(plain.indexOf(oldText) === plain.lastIndexOf(oldText));
      const result = edited(text, [{ oldText, newText }]).toString();
      expect(result.replaceAll("\r\n", "\n")).toBe(plain.slice(0, start) + newText + plain.slice(end + 1));
      if (!ends.includes("\n")) expect(result).not.toMatch(/(?<!\r)\n/);
      if (!ends.includes("\r\n")) expect(result).not.toContain("\r");
    }),
    SEEDED,
  );
});

test("in a file of mixed line endings, kept lines keep theirs and new lines follow their neighbours", () => {
  const edits = [{ oldText: "a\nb\nc\nd", newText: "a\nB1\nB2\nc\nd" }];
  expect(edited("a\nb\r\nc\nd", edits).toString()).toBe("a\nB1\r\nB2\r\nc\nd");
});

test("decoding and encoding again gives the same bytes", () => {
  fc.assert(
    fc.property(fc.uint8Array({ min: 1 }), (bytes) => {
      const content = decode(bytes);
      fc.pre(content !== undefined);
      expect(Buffer.concat([content.bom, encode(content.text, content.encoding)])).toEqual(Buffer.from(bytes));
    }),
    SEEDED,
  );
});

test("a placeholder may be context or be removed, but never takes the place of its value", () => {
  const file = `a = 1\ntoken = ${SECRET}\nb = 2\n`;
  const line = "token = [redacted:TOKEN]\n";
  const change = (oldText, newText) => edited(file, [{ oldText, newText }]).toString();
  expect(change(`${line}b = 2`, `${line}b = 3`)).toBe(file.replace("b = 2", "b = 3"));
  expect(change(`a = 1\n${line}`, `a = 10\n${line}`)).toBe(file.replace("a = 1", "a = 10"));
  expect(change("[redacted:TOKEN]", "env.TOKEN")).toBe("a = 1\ntoken = env.TOKEN\nb = 2\n");
  expect(() => change(`a = 1\n${line}b = 2`, `b = 2\n${line}a = 1`)).toThrow("placeholder over a real");
  expect(() => change("TOKEN", "KEY")).toThrow("placeholder over a real");
});

test("a diff turns the old text into the new", () => {
  const text = fc.array(fc.constantFrom("a\n", "b\n", "c\n", "same\n".repeat(9), "d")).map((parts) => parts.join(""));
  fc.assert(
    fc.property(text, text, (before, after) => {
      expect(applyPatch(before, unifiedDiff("file", before, after))).toBe(after);
    }),
    SEEDED,
  );
});

test("a long line is never cut inside a character", () => {
  for (const pad of ["", "x"]) expect(page(pad + "😀".repeat(3000), 1).data.isWellFormed()).toBe(true);
});
