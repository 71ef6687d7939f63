import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { REPOSITORY } from "../support/world.ts";

const textOf = (path) => (existsSync(join(REPOSITORY, path)) ? readFileSync(join(REPOSITORY, path), "utf8") : "");

test("every invariant in SECURITY.md names a test that exists", () => {
  const rows = textOf("SECURITY.md").match(/^\| (?!Invariant).*/gm);
  const exists = (row) => {
    const [, file, title] = /\| `(test\/.+\.test\.ts)`: "(.+)" \|$/.exec(row) ?? [];
    return file && textOf(file).includes(`"${title}"`);
  };
  expect(rows.length).toBeGreaterThan(40);
  expect(rows.filter((row) => !exists(row))).toEqual([]);
});

test("every link between the docs leads somewhere", () => {
  const pages = ["README.md", "SECURITY.md", ...readdirSync(join(REPOSITORY, "docs")).map((name) => `docs/${name}`)];
  const anchorsOf = (text) =>
    (text.match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(page), file) : page;
        return !existsSync(join(REPOSITORY, target)) || (anchor && !anchorsOf(textOf(target)).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
