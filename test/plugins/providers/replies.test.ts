import { describe, expect, test } from "vitest";
import { call, result, text, user } from "./call.ts";
import { chatStream, sse, vendors } from "./vendors.ts";

const TWO = [
  { id: "a", name: "read", args: { path: "é😀.txt" } },
  { id: "b", name: "write", args: { path: 'b"}.txt', content: "" } },
];
const callsOf = (reply) => reply.content.filter(({ type }) => type === "tool_call");
const plain = (reply) => callsOf(reply).map(({ name, args }) => ({ name, args }));
const WANTED = TWO.map(({ name, args }) => ({ name, args }));

describe.each(Object.entries(vendors))("%s", (name, vendor) => {
  const ask = (reply, options) => call(name, [vendor.stream(reply)], options);

  test("two calls arrive whole wherever the stream is split", async () => {
    const whole = vendor.stream({ thinking: "Two files.", signature: "s", text: "On it.", calls: TWO }).join("");
    const splits = Array.from({ length: whole.length }, (_, at) => [whole.slice(0, at), whole.slice(at)]);
    for (const pieces of [...splits, [...whole], [whole.replaceAll("\n", "\r\n")], [whole.trimEnd()]]) {
      const { reply, events } = await call(name, [pieces]);
      const streamed = (type) => events.flatMap((event) => (event.type === type ? event.text : [])).join("");
      const seen = [plain(reply), callsOf(reply).map(({ id }) => id), streamed("text"), streamed("thinking")];
      expect(JSON.stringify(seen)).toBe(JSON.stringify([WANTED, ["a", "b"], "On it.", "Two files."]));
    }
  });

  test("missing and repeated ids become unique in the whole conversation", async () => {
    const earlier = { role: "assistant", content: [{ type: "tool_call", id: "a", name: "read", args: {} }] };
    const calls = ["a", "b", "b", undefined].map((id) => ({ ...TWO[0], id }));
    const { reply } = await ask({ calls }, { messages: [user("hi"), earlier, result("a")] });
    expect(new Set(["a", undefined, ...callsOf(reply).map(({ id }) => id)]).size).toBe(6);
  });

  test("empty, null and missing arguments become an empty object", async () => {
    const calls = [{ raw: "" }, { raw: " " }, { raw: "null", args: null }].map((it, id) => ({
      id: `c${id}`,
      name: "read",
      ...it,
    }));
    const { reply } = await ask({ calls });
    expect(callsOf(reply).map(({ args, malformed }) => [args, malformed])).toEqual(Array(3).fill([{}, undefined]));
  });

  test("arguments that are not an object are marked, never repaired", async () => {
    const broken = name === "google" ? [{ args: [1] }] : [{ raw: '{"path": "a' }, { raw: "[1]" }];
    const { reply } = await ask({ calls: broken.map((it) => ({ name: "write", ...it })) });
    expect(callsOf(reply)).toMatchObject(broken.map(() => ({ args: {}, malformed: expect.stringContaining("JSON") })));
  });

  test("a call counts even when the finish reason says stop", async () => {
    expect((await ask({ calls: TWO, stop: "end" })).reply.stop).toBe("tool_use");
  });

  test.each(["length", "refusal"])("no call of a reply that ended in %s can run", async (stop) => {
    const { reply } = await ask({ calls: [TWO[0], { id: "b", name: "write", raw: "" }], stop });
    expect(reply.stop).toBe(stop);
    expect(callsOf(reply).map(({ args, malformed }) => [args, Boolean(malformed)])).toEqual(Array(2).fill([{}, true]));
  });

  test("a stream that ends early is retryable, wherever it ends", async () => {
    const whole = vendor.stream({ text: "Hello there", calls: TWO }).join("");
    for (let at = 0; at < whole.length - 2; at += 7)
      expect((await call(name, [[whole.slice(0, at)]])).error?.code, `cut at ${at}`).toBe("retryable");
  });

  test("usage counts are disjoint, and absent when the server gives none", async () => {
    const usage = { input: 100, output: 40, cacheRead: 900, cacheWrite: name === "google" ? 0 : 50 };
    expect((await ask({ text: "hi", usage })).reply.usage).toEqual(usage);
    expect((await ask({ text: "hi", usage: null })).reply).toEqual({ content: [text("hi")], stop: "end" });
  });

  test("arguments give a sign of life, and pings give none", async () => {
    const [ping, comment] = ['event: ping\ndata: {"type":"ping"}\n\n', ": keep-alive\n\n"];
    expect((await call(name, [[ping, comment, ping, ""]])).events).toEqual([]);
    const { events } = await ask({ calls: TWO, usage: null });
    expect(events.length).toBeGreaterThanOrEqual(name === "google" ? 2 : 6);
  });

  test("a page or plain JSON in place of a stream points to the base URL", async () => {
    for (const body of ["<!doctype html><p>Hello", '{"ok":true}'])
      expect((await call(name, [[body]])).error).toMatchObject({
        code: "config",
        message: expect.stringContaining("base URL"),
      });
  });
});

test.each(["anthropic", "compatible"])(
  "%s: a reply that announces a call and holds none is retryable",
  async (name) => {
    const { error, events } = await call(name, [vendors[name].stream({ text: "I will.", stop: "calls" })]);
    expect(error).toMatchObject({ code: "retryable", message: expect.stringContaining("held none") });
    expect(events.at(-1).usage.output).toBe(40);
  },
);

test("input usage is reported before a stream breaks", async () => {
  const { events } = await call("anthropic", [vendors.anthropic.stream({ text: "Hello" }).slice(0, 3)]);
  expect(events[0]).toEqual({ type: "usage", usage: { input: 100, output: 1, cacheRead: 900, cacheWrite: 0 } });
});

describe("Chat Completions servers' irregular deltas give the same two calls", () => {
  const [A, B] = TWO.map(({ args }) => JSON.stringify(args));
  const [A1, A2, B1, B2] = [A.slice(0, 4), A.slice(4), B.slice(0, 4), B.slice(4)];
  const _ = undefined;
  test.each(
    Object.entries({
      interleaved: [
        [0, "a", "read", A1],
        [1, "b", "write", B1],
        [0, _, _, A2],
        [1, _, _, B2],
      ],
      "no index": [
        [_, "a", "read", A1],
        [_, _, _, A2],
        [_, "b", "write", B1],
        [null, null, null, B2],
      ],
      "no index, interleaved": [
        [_, "a", "read", A1],
        [_, "b", "write", B1],
        [_, "a", _, A2],
        [_, "b", _, B2],
      ],
      "one index": [
        [0, "a", "read", A],
        [0, "b", "write", B],
      ],
      "one id": [
        [0, "a", "read", A],
        [1, "a", "write", B],
      ],
      "neither index nor id": [
        [_, _, "read", A],
        [_, "", "write", B],
      ],
      "index from one": [
        [1, "a", "read", A],
        [2, "b", "write", B],
      ],
      "id and name repeated": [
        [0, "a", "read", A1],
        [0, "a", "read", A2],
        [1, "b", "write", B1],
        [1, "b", "write", B2],
      ],
      "a new id on each delta": [
        [0, "a", "read", A1],
        [0, "x", "", A2],
        [1, "b", "write", B1],
        [1, "y", "", B2],
      ],
      "name split or late": [
        [0, "a", "re", ""],
        [0, _, "ad", A],
        [1, "b", _, B],
        [1, _, "write", _],
      ],
      "arguments as objects": [
        [0, "a", "read", TWO[0].args],
        [1, "b", "write", TWO[1].args],
      ],
      "empty object first": [
        [0, "a", "read", "{}"],
        [0, _, _, A],
        [1, "b", "write", "{}"],
        [1, "b", "write", B],
      ],
      "whole call repeated": [
        [0, "a", "read", A1],
        [0, _, _, A2],
        [0, "a", "read", A],
        [1, "b", "write", B],
        [2, "", "", ""],
      ],
    }),
  )("%s", async (_title, rows) => {
    const deltas = rows.map(([index, id, name, args]) => ({
      tool_calls: [{ index, id, function: { name, arguments: args } }],
    }));
    const { reply } = await call("compatible", [chatStream(deltas)]);
    expect(plain(reply)).toEqual(WANTED);
    expect(new Set(callsOf(reply).map(({ id }) => id)).size).toBe(2);
  });
});

test.each([
  ["DeepSeek", { usage: { prompt_tokens: 1000, completion_tokens: 40, prompt_cache_hit_tokens: 900 } }],
  [
    "Groq",
    {
      x_groq: { usage: { prompt_tokens: 1000, completion_tokens: 40, prompt_tokens_details: { cached_tokens: 900 } } },
    },
  ],
  [
    "xAI",
    {
      usage: {
        prompt_tokens: 1000,
        completion_tokens: 10,
        total_tokens: 1040,
        prompt_tokens_details: { cached_tokens: 900 },
      },
    },
  ],
])("%s's form of usage gives the same counts", async (_title, chunk) => {
  const { reply } = await call("compatible", [
    sse([{ choices: [{ delta: { content: "hi" }, finish_reason: "stop" }] }, chunk]),
  ]);
  expect(reply.usage).toEqual({ input: 100, output: 40, cacheRead: 900, cacheWrite: 0 });
});

test("Mistral's thinking chunks are told from its text", async () => {
  const deltas = [
    { content: [{ type: "thinking", thinking: [text("Hm.")] }] },
    { content: [text("Yes")] },
    { content: "." },
  ];
  const { reply } = await call("mistral", [chatStream(deltas, "stop")]);
  expect(reply.content).toEqual([{ type: "thinking", text: "Hm." }, text("Yes.")]);
});

describe("a web search's sources follow its answer", () => {
  const page = { url: "https://docs.test/a", title: "Docs" };
  const streams = {
    anthropic: sse([
      {
        type: "content_block_start",
        index: 0,
        content_block: { type: "server_tool_use", id: "s", name: "web_search" },
      },
      { type: "content_block_delta", index: 0, delta: { type: "input_json_delta", partial_json: "{}" } },
      { type: "content_block_start", index: 1, content_block: text("Yes") },
      { type: "content_block_start", index: 2, content_block: text(".") },
      { type: "content_block_delta", index: 2, delta: { type: "citations_delta", citation: page } },
      {
        type: "message_delta",
        delta: { stop_reason: "end_turn" },
        usage: { input_tokens: 9, server_tool_use: { web_search_requests: 1 } },
      },
    ]),
    openai: sse([
      { type: "response.output_item.done", output_index: 0, item: { type: "web_search_call" } },
      {
        type: "response.output_item.done",
        output_index: 1,
        item: {
          type: "message",
          content: [{ type: "output_text", text: "Yes.", annotations: [{ type: "url_citation", ...page }] }],
        },
      },
      { type: "response.completed", response: { usage: { input_tokens: 9, output_tokens: 1 } } },
    ]),
    google: sse([
      {
        candidates: [
          {
            content: { parts: [{ text: "Yes." }] },
            finishReason: "STOP",
            groundingMetadata: {
              webSearchQueries: ["q"],
              groundingChunks: [{ web: { uri: page.url, title: page.title } }],
            },
          },
        ],
        usageMetadata: { promptTokenCount: 9 },
      },
    ]),
    openrouter: chatStream([{ content: "Yes.", annotations: [{ url_citation: page }] }], "stop"),
  };
  test.each(Object.entries(streams))("%s", async (name, stream) => {
    const { reply, sent } = await call(name, [stream], { webSearch: true });
    expect(sent[0].raw).toMatch(/web_search|googleSearch|"id":"web"/);
    expect(reply.content).toEqual([text("Yes.\n\nSources:\n- Docs https://docs.test/a")]);
    if (name !== "openrouter") expect(reply.usage.searches).toBe(1);
  });

  test("a provider that cannot search says so, and sends nothing", async () => {
    expect(await call("groq", [], { webSearch: true })).toMatchObject({ error: { code: "config" }, sent: [] });
  });
});
