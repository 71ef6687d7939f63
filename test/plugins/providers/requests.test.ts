import { describe, expect, test } from "vitest";
import { call, result, text, user } from "./call.ts";
import { chatStream, vendors } from "./vendors.ts";

const image = { type: "image", mediaType: "image/png", data: "aW1n" };
const toolCall = (id, args = {}) => ({ type: "tool_call", id, name: "read", args });
const assistant = (...content) => ({ role: "assistant", content });

async function sentTo(provider, options) {
  const vendor = vendors[provider] ?? vendors.compatible;
  const { sent, error } = await call(provider, [vendor.stream({ text: "ok" })], options);
  if (error) throw error;
  return { ...sent[0], ...vendor.read(sent[0].body, sent[0].path) };
}

describe.each(Object.entries(vendors))("%s", (name, vendor) => {
  async function history() {
    const calls = ["functions.read:0", "x".repeat(90)].map((id) => ({ id, name: "read", args: { path: "a" } }));
    const stream = vendor.stream({ thinking: " Let me\n look. ", signature: "c2ln+/==", text: "Looking.", calls });
    const { reply } = await call(name, [stream]);
    const stored = JSON.parse(JSON.stringify(reply.content));
    return [user("go"), assistant(...stored), ...calls.map(({ id }) => result(id)), user("and then")];
  }

  test("signed thinking goes back byte for byte", async () => {
    const { entries } = await sentTo(name, { messages: await history() });
    const signed = { signature: "c2ln+/==", ...(name !== "google" && { thinking: " Let me\n look. " }) };
    expect(entries.slice(0, 3)).toEqual([{ user: "go" }, signed, { assistant: "Looking." }]);
  });

  test.each([...Object.keys(vendors).filter((other) => other !== name), ...(name === "compatible" ? [] : ["mistral"])])(
    "its history is accepted by %s, without its signatures",
    async (other) => {
      const { entries, raw } = await sentTo(other, { messages: await history() });
      expect(entries.filter((entry) => entry.result)).toHaveLength(2);
      expect(raw).not.toContain("c2ln");
    },
  );

  test("blank text, empty results and a reply of thinking alone leave a valid request", async () => {
    const { reply } = await call(name, [vendor.stream({ thinking: "Hm.", signature: "s" })]);
    const messages = [
      user(" "),
      assistant(...reply.content),
      user("go"),
      assistant(text(""), toolCall("a")),
      result("a", ""),
    ];
    const { entries, raw } = await sentTo(name, { messages });
    expect(entries.at(-1)).toEqual({ result: "a", text: "(empty)" });
    expect(raw).not.toContain("Hm.");
  });

  test("lone surrogates are replaced, and text that only looks like one is kept", async () => {
    const damaged = "a\ud83d 😀 \\ud83d \\\ude00";
    const mended = damaged.toWellFormed();
    const messages = [user(damaged), assistant(toolCall("a", { [damaged]: damaged })), result("a", damaged)];
    const { entries, system } = await sentTo(name, { messages, prefix: { system: damaged, tools: [] } });
    expect([system, ...entries]).toEqual([
      mended,
      { user: mended },
      { call: "a", name: "read", args: { [mended]: mended } },
      { result: "a", text: mended },
    ]);
  });

  test("images reach a model that can see, and a note reaches one that cannot", async () => {
    const messages = [
      { role: "user", content: [text("look"), image] },
      assistant(toolCall("a"), toolCall("b")),
      { ...result("a"), content: [image] },
      result("b"),
    ];
    expect((await sentTo(name, { messages })).raw.split("aW1n")).toHaveLength(3);
    const { raw } = await sentTo(name, { messages, model: { vision: false } });
    expect([raw.includes("aW1n"), raw.split("cannot see").length]).toEqual([false, 3]);
  });

  test("a message is serialised once, however often it is sent", async () => {
    let times = 0;
    const messages = [user("go"), assistant(toolCall("a", { path: { toJSON: () => `read ${++times}` } })), result("a")];
    for (const _ of [1, 2, 3])
      expect((await sentTo(name, { messages, model: { name: "same" } })).raw).toContain("read 1");
  });

  test("the server's models are listed", async () => {
    const models = [{ name: "models/one" }, { name: "models/embed", supportedGenerationMethods: ["embedContent"] }];
    const listing = JSON.stringify(name === "google" ? { models } : { data: [{ id: "one" }] });
    const { reply, sent } = await call(name, [[listing.slice(0, 9), listing.slice(9)]], { method: "models" });
    expect([reply, sent[0].method]).toEqual([["one"], "GET"]);
    expect((await call(name, [{ status: 401, body: "{}" }], { method: "models" })).error.message).toContain("401");
  });
});

test("cache breakpoints mark the system prompt, the last request's end and this one's", async () => {
  const messages = [
    user("go"),
    assistant(toolCall("a")),
    result("a"),
    assistant(toolCall("b"), toolCall("c")),
    result("b"),
    result("c"),
  ];
  const { body } = await sentTo("anthropic", { messages });
  const marked = [...body.system, ...body.messages.flatMap(({ content }) => content)].filter((it) => it.cache_control);
  expect(marked.map((block) => block.tool_use_id ?? block.text)).toEqual(["Be brief.", "a", "c"]);
});

test.each([
  ["anthropic", "claude-sonnet-5", "high", { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  ["anthropic", "claude-opus-4-6", "low", { thinking: { type: "adaptive" } }],
  ["anthropic", "claude-haiku-4-5", "medium", { thinking: { type: "enabled", budget_tokens: 8192 } }],
  ["anthropic", "claude-3-7-sonnet-20250219", "high", { thinking: { type: "enabled", budget_tokens: 24000 } }],
  ["anthropic", "claude-sonnet-5", "off", { thinking: { type: "disabled" } }],
  ["anthropic", "claude-sonnet-5", undefined, { thinking: { type: "adaptive", display: "summarized" } }],
  ["openai", "gpt-5.5", undefined, { reasoning: { summary: "auto" } }],
  ["openai", "gpt-5.5", "low", { reasoning: { effort: "low", summary: "auto" } }],
  ["google", "gemini-2.5-flash", "off", { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
  ["google", "gemini-3.5-flash", "high", { generationConfig: { thinkingConfig: { thinkingLevel: "HIGH" } } }],
  ["compatible", "any", "medium", { reasoning_effort: "medium" }],
  ["deepseek", "deepseek-v4-pro", "off", { thinking: { type: "disabled" } }],
  ["openrouter", "anthropic/claude-sonnet-5", undefined, { cache_control: { type: "ephemeral" } }],
])("%s/%s takes think level %s in its own form", async (provider, name, think, fields) => {
  expect((await sentTo(provider, { model: { name }, think })).body).toMatchObject(fields);
});

test("thinking by budget does not start in the middle of a run of calls", async () => {
  const messages = [user("go"), assistant(toolCall("a")), result("a")];
  expect((await sentTo("anthropic", { messages, think: "low" })).body.thinking).toBeUndefined();
});

test.each([
  ["anthropic", { tool_choice: { type: "tool", name: "write" }, thinking: { type: "disabled" } }],
  ["compatible", { tool_choice: "required", tools: [{ function: { name: "write" } }] }],
  ["openai", { tool_choice: "required", tools: [{ name: "write", strict: false }] }],
  ["google", { toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["write"] } } }],
])("%s can be made to call one tool", async (provider, fields) => {
  expect((await sentTo(provider, { toolChoice: { name: "write" }, think: "high" })).body).toMatchObject(fields);
});

test("DeepSeek gets its reasoning back, and an empty one for another model's message", async () => {
  const stream = chatStream([{ reasoning_content: "Hm" }, { reasoning_content: "m." }, { content: "Yes." }], "stop");
  const { reply } = await call("deepseek", [stream]);
  const messages = [user("a"), assistant(...reply.content), user("b"), assistant(text("No.")), user("c")];
  const { body } = await sentTo("deepseek", { messages });
  expect([body.messages[2].reasoning_content, body.messages[4].reasoning_content]).toEqual(["Hmm.", ""]);
});

test("Mistral gets nine-character ids, and no user message right after a result", async () => {
  const messages = [
    user("go"),
    assistant(toolCall("toolu_01A"), toolCall("toolu_01B")),
    result("toolu_01A"),
    result("toolu_01B"),
    user("stop"),
  ];
  const { body, entries } = await sentTo("mistral", { messages });
  expect(entries.flatMap((entry) => entry.call ?? []).join(" ")).toMatch(/^[a-z0-9]{9} [a-z0-9]{9}$/);
  expect(body.messages.slice(-3).map(({ role }) => role)).toEqual(["tool", "assistant", "user"]);
});

test.each([
  [
    "compatible",
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    '"max_tokens"',
  ],
  ["compatible", "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", "max_tokens"],
  [
    "compatible",
    "The maximum context length is 32768 tokens. However, you requested 34000 tokens (2000 in the messages, 32000 in the completion).",
    "max_tokens",
  ],
  ["compatible", "Unrecognized request argument supplied: stream_options", "stream_options"],
  ["compatible", '"llama3" does not support thinking', "reasoning_effort"],
  ["openai", "Unsupported parameter: 'reasoning.effort' is not supported with this model.", "effort"],
  ["openai", "Your organization must be verified to generate reasoning summaries.", "summary"],
  ["openai", "Encrypted content is not supported with this model.", "include"],
  ["anthropic", '"thinking.type.enabled" is not supported for this model.', "thinking"],
  ["anthropic", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", "eager_input_streaming"],
  ["google", "Thinking level is not supported for this model.", "thinkingConfig"],
])("%s leaves out what a model refused, from then on: %s", async (name, message, field) => {
  const options = { model: { name: btoa(message) }, think: "low" };
  const { reply, sent } = await call(
    name,
    [{ status: 400, body: { error: { message } } }, vendors[name].stream({ text: "ok" })],
    options,
  );
  expect(reply.stop).toBe("end");
  expect([...sent, await sentTo(name, options)].map(({ raw }) => raw.includes(field))).toEqual([true, false, false]);
});
