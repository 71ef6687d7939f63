import { expect, test } from "vitest";
import { webFetch } from "../../../plugins/tools/web/fetch.ts";
import { webSearch } from "../../../plugins/tools/web/search.ts";

const fetched = (type, content, { status = 200, offset = 0 } = {}) =>
  webFetch(
    { url: "docs.test/guide/", offset },
    { call: async (_, { url }) => ({ url, status, headers: { "content-type": type }, body: Buffer.from(content) }) },
  );

test("a page becomes Markdown with absolute links, code and tables, and without scripts or menus", async () => {
  const { data } = await fetched(
    "text/html",
    `<!doctype html><html><head><title>Guide</title><style>p{}</style></head><body><nav><a href="/">Home</a></nav>
    <h2>Use <code>a_b</code></h2><script>hidden()</script><p>See <a href="../api#x">the API</a>, snake_case &amp; <a href="javascript:x()">more</a>.
    <img src="data:image/png;base64,AAAA"><pre><code class="language-js"><b>let</b> a =  1;\n\`\`\`</code></pre>
    <table><thead><tr><th>Name<th>Note<th>Use</thead><tr><td>a|b<td><td><p>both</table>`,
  );
  expect(data.split(/\n\n/)).toEqual([
    "https://docs.test/guide/",
    "# Guide",
    "## Use `a_b`",
    "See [the API](https://docs.test/api#x), snake_case & more. ",
    "````js\nlet a =  1;\n```\n````",
    "| Name | Note | Use |\n| --- | --- | --- |\n| a\\|b |  | both |",
  ]);
});

test("text is decoded as declared and paged, and binary data and errors are named", async () => {
  expect((await fetched("text/html", Buffer.from('<meta charset="iso-8859-1">café', "latin1"))).data).toMatch(/café$/);
  const long = `${"a".repeat(30_000)}<b>end`;
  expect((await fetched("text/plain", long)).message).toContain("pass offset 30000");
  expect((await fetched("text/plain", long, { offset: 30_000 })).data).toMatch(/\n\n<b>end$/);
  expect(await fetched("application/zip", "PK\x03\x04")).toMatchObject({
    isError: true,
    message: expect.stringContaining("binary"),
  });
  expect(await fetched("text/plain", "gone", { status: 404 })).toMatchObject({
    isError: true,
    message: "The server answered 404.",
  });
});

test("a search sends the model only the query, with the provider's search on", async () => {
  let sent;
  const call = async (_, args) => {
    sent = args;
    return {
      content: [
        { type: "thinking", text: "hm" },
        { type: "text", text: "found" },
      ],
    };
  };
  expect(await webSearch({ query: "zod mini" }, { call })).toEqual({ data: "found" });
  expect(sent).toMatchObject({ webSearch: true, append: [{ role: "user", content: [{ text: "zod mini" }] }] });
});
