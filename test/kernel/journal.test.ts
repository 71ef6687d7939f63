import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { recordsOf, verifyJournal } from "../../kernel/cli/records.ts";
import { Journal } from "../../kernel/journal.ts";
import { temporaryFolder } from "../support/folder.ts";

function written() {
  const home = temporaryFolder();
  const journal = new Journal(home, "/project", (text) => text.replaceAll("hunter2", "[redacted]"));
  for (const n of [1, 2, 3]) journal.append("spend", { n, note: "é \u2028 hunter2" });
  journal.dispose();
  const only = (folder) => join(home, folder, readdirSync(join(home, folder))[0]);
  return { home, chain: only("journal"), head: only("heads"), bytes: readFileSync(only("journal")) };
}

test("records come back whole and redacted", () => {
  const { home } = written();
  expect([...recordsOf(home)]).toMatchObject(
    [1, 2, 3].map((n) => ({ n, project: "/project", note: "é \u2028 [redacted]" })),
  );
  expect(verifyJournal(home)).toEqual({ records: 4, chains: 1, problems: [] });
});

test("verify finds any changed byte, and any cut", () => {
  const { home, chain, bytes } = written();
  for (let index = 0; index < bytes.length; index++)
    for (const damaged of [bytes.with(index, bytes[index] ^ 1), bytes.subarray(0, index)]) {
      writeFileSync(chain, damaged);
      expect(verifyJournal(home).problems, `byte ${index}`).toHaveLength(1);
    }
});

test("verify finds a removed or moved record, a removed chain and a removed head", () => {
  const { home, chain, head, bytes } = written();
  const lines = bytes.toString().split(/(?<=\n)/);
  for (const changed of [
    ...lines.map((_, index) => lines.toSpliced(index, 1)),
    [lines[0], lines[2], lines[1], lines[3]],
  ]) {
    writeFileSync(chain, changed.join(""));
    expect(verifyJournal(home).problems).toHaveLength(1);
  }
  rmSync(chain);
  expect(verifyJournal(home).problems).toEqual([expect.stringContaining("was removed")]);
  writeFileSync(chain, bytes);
  rmSync(head);
  expect(verifyJournal(home).problems).toEqual([expect.stringContaining("has no head")]);
});

test("a record torn by a crash costs no whole one, and damage in the middle is reported", () => {
  const { home, chain, bytes } = written();
  appendFileSync(chain, '{"hash":"12');
  expect([verifyJournal(home).problems, [...recordsOf(home)].length]).toEqual([[], 3]);
  writeFileSync(chain, bytes.toString().replace('"n":2', '"n":'));
  const damaged = [];
  expect([...recordsOf(home, { onDamage: (where) => damaged.push(where) })].map(({ n }) => n)).toEqual([1, 3]);
  expect(damaged).toEqual([`${chain} line 3`]);
});
