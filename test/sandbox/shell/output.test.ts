import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { Redactor } from "../../../sandbox/secrets/redactor.ts";
import { keptSettings } from "../../../sandbox/shell/environment.ts";
import { Output } from "../../../sandbox/shell/output.ts";
import { follow } from "../../../sandbox/shell/running.ts";

const texts = fc.string({ unit: fc.constantFrom("a", " ", "\n", "\0", "é", "語", "😀"), maxLength: 200, size: "max" });
const sizes = fc.integer({ min: 1, max: 40 });
const pieces = (bytes, size) =>
  Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));

test("an excerpt is the true head and tail, and its pages give back the rest, however the output was split", () => {
  const folder = mkdtempSync(join(tmpdir(), "mwk-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const property = fc.property(texts, sizes, fc.boolean(), (text, size, fits) => {
    const limits = { head: 9, tail: 13, spill: fits ? 1000 : 30 };
    const output = new Output(new Redactor().stream(), () => join(folder, "spill"), limits);
    for (const piece of pieces(Buffer.from(text), size)) output.push(piece);
    output.flush();
    const { text: shown, omittedBytes } = output.excerpt();
    const [head, tail = ""] = shown.split(/\n\[… \d+ bytes omitted …\]\n/);
    expect([text.startsWith(head), text.endsWith(tail)]).toEqual([true, true]);
    expect(Buffer.byteLength(head + tail) + omittedBytes).toBe(Buffer.byteLength(text));
    let [all, pages] = ["", 0];
    for (let from = 0; from !== undefined; pages++) {
      expect(pages).toBeLessThan(100);
      const page = output.page(from);
      all += page.text;
      from = page.omittedFrom;
    }
    expect(fits ? all === text : all.endsWith(tail)).toBe(true);
    output.dropSpill();
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("the exit code is picked out of the output wherever the pipe splits it", async () => {
  const property = fc.asyncProperty(texts, texts, sizes, async (before, after, size) => {
    const [pipe, seen] = [new PassThrough(), []];
    const exited = follow(pipe, "id42", (bytes) => seen.push(bytes));
    for (const piece of pieces(Buffer.from(`${before}\0id42007${after}`), size)) pipe.emit("data", piece);
    pipe.end();
    expect([await exited, Buffer.concat(seen).toString()]).toEqual([7, before + after]);
  });
  await fc.assert(property, { seed: 1 });
});

test("package settings keep their mirrors and lose their tokens, with either line ending", () => {
  const lines = ["[global]", "index-url =", "  https://me:p@ss@a.test/", "password =", "  https://b.test/", "; x = y"];
  for (const ending of ["\n", "\r\n"])
    expect(keptSettings(lines.join(ending), /^index-url$/)).toBe("[global]\nindex-url =\n  https://a.test/\n");
});
