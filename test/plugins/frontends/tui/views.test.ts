import { stripVTControlCharacters as plain } from "node:util";
import { createTwoFilesPatch } from "diff";
import { expect, test } from "vitest";
import { BlockSplitter } from "../../../../plugins/frontends/tui/view/blocks.ts";
import { diffRows, diffSize } from "../../../../plugins/frontends/tui/view/diff.ts";
import { BlockRenderer } from "../../../../plugins/frontends/tui/view/markdown.ts";

function rendered(text, chunkSize) {
  const [splitter, renderer, blocks] = [new BlockSplitter(), new BlockRenderer(), []];
  for (let at = 0; at < text.length; at += chunkSize) blocks.push(...splitter.push(text.slice(at, at + chunkSize)));
  return [...blocks, ...splitter.end()].flatMap((block) => renderer.render(block, 60)).map(plain);
}

test("a reply looks the same however it is streamed, with LF or CRLF", () => {
  const reply =
    "# Plan\n\nIt is **bold**.\n\n1. one\n   - inner\n2. two\n\n```js\nlet a;\n\n# not a heading\n```\n\nEnd.";
  const expected =
    "Plan\n\nIt is bold.\n\n1. one\n    - inner\n2. two\n\n```js\nlet a;\n\n# not a heading\n```\n\nEnd.";
  for (const size of [1, 2, 7, 1000]) {
    expect(rendered(reply, size).join("\n")).toBe(expected);
    expect(rendered(reply.replaceAll("\n", "\r\n"), size).join("\n")).toBe(expected);
  }
});

test.each([
  ["one endless line", "word ".repeat(20_000)],
  ["an endless code block", `\`\`\`c\n/*\n${"word\n".repeat(20_000)}`],
  ["an endless table", `| a | b |\n|---|---|\n${"| word | x |\n".repeat(20_000)}`],
])("what stays open of %s is bounded, and no word is lost", (_, reply) => {
  const [splitter, blocks] = [new BlockSplitter(), []];
  for (let at = 0; at < reply.length; at += 997) {
    blocks.push(...splitter.push(reply.slice(at, at + 997)));
    expect(splitter.open()?.text.length ?? 0).toBeLessThan(8100);
  }
  const text = [...blocks, ...splitter.end()].map((block) => block.text).join("\n");
  expect(text.match(/word/g)).toHaveLength(20_000);
});

test("highlighting colours code and changes none of its characters", async () => {
  const { highlighter } = new BlockRenderer();
  await highlighter.load();
  const code = `/* a\n<b> */\nconst s = "&amp; </span>" + 'x' && 1 < 2;`;
  const lines = highlighter.lines(code, "ts");
  expect(lines[2]).toContain("\x1b[35mconst");
  expect(plain(lines.join("\n"))).toBe(code);
});

test("a changed line that looks like a diff's header is shown as a change", () => {
  const diff = createTwoFilesPatch("a/x", "b/x", "keep\n-- old\n", "keep\n++ new\n@@ -1 +1 @@\n");
  expect(diffRows(diff, 80, { names: true }).map(plain)).toEqual([
    "",
    "x",
    "  1   keep",
    "  2 - -- old",
    "  2 + ++ new",
    "  3 + @@ -1 +1 @@",
  ]);
  expect(diffSize(diff)).toBe("+2 -1");
});
