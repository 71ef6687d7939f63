import { expect, test } from "vitest";
import { call, text } from "./call.ts";
import { sse, vendors } from "./vendors.ts";

const said = (message, fields) => ({ error: { message, ...fields } });
const messages = [{ role: "user", content: [text("look"), { type: "image", mediaType: "image/png", data: "aW1n" }] }];

test.each([
  ...Object.entries(vendors).flatMap(([name, { overflow, badSignature }]) => [
    [name, 400, "overflow", overflow, "Compact"],
    [name, 400, "signature", badSignature, "thinking"],
  ]),
  ["anthropic", 401, "config", said("invalid x-api-key"), "mwk login"],
  ["anthropic", 404, "config", said("model: claude-nope", { type: "not_found_error" }), "--model anthropic/NAME"],
  ["anthropic", 400, "config", said("Your credit balance is too low to access the Anthropic API."), "Add credit"],
  ["anthropic", 400, "image", said("messages.0.content.1.image.source.base64: image exceeds 5 MB maximum"), "5 MB"],
  ["anthropic", 413, "overflow", said("Request exceeds the maximum size"), "compact"],
  ["anthropic", 529, "retryable", said("Overloaded"), "Overloaded"],
  ["anthropic", 400, "failed", said("tools.0.name: String should match pattern"), "tools.0.name"],
  ["openai", 429, "config", said("You exceeded your current quota", { code: "insufficient_quota" }), "Add credit"],
  ["openai", 429, "retryable", said("Request too large for gpt-5 on tokens per min"), "rate limit"],
  ["openai", 400, "config", said("The requested model 'x' does not exist.", { code: "model_not_found" }), "--model"],
  ["openai", 502, "retryable", "<html><h1>Bad gateway</h1></html>", "a web page"],
  ["openai", 307, "config", "", "base URL"],
  ["google", 400, "config", [said("API key not valid. Please pass a valid API key.")], "API key not valid"],
  ["google", 400, "image", said("Unable to process input image."), "Leave the image out"],
  ["deepseek", 402, "config", said("Insufficient Balance"), "Add credit"],
  ["deepseek", 400, "config", said("Model Not Exist"), "--model deepseek/NAME"],
  ["deepseek", 400, "image", said("unknown variant `image_url`, expected `text`"), "image"],
  [
    "groq",
    400,
    "retryable",
    said("Failed to call a function.", { code: "tool_use_failed", type: "invalid_request_error" }),
    "Try again",
  ],
  [
    "mistral",
    400,
    "overflow",
    { message: "Prompt contains 40000 tokens, too large for model with 32768 maximum context length" },
    "40000",
  ],
  [
    "xai",
    400,
    "overflow",
    { error: "This model's maximum prompt length is 131072 but the request contains 150000 tokens." },
    "131072",
  ],
  [
    "compatible",
    500,
    "image",
    said("image input is not supported - hint: you may need to provide the mmproj"),
    "mmproj",
  ],
  ["ollama", 404, "config", said("model 'qwen' not found"), "model 'qwen' not found"],
])("%s answering %i is %s (%#)", async (name, status, code, body, words) => {
  const { error, sent } = await call(name, [{ status, body }], { messages });
  expect([error.code, sent.length]).toEqual([code, 1]);
  expect(error.message).toContain(words);
});

test.each([
  ["anthropic", "retryable", { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
  ["openai", "retryable", { type: "error", code: "server_error", message: "The server had an error" }],
  ["openai", "overflow", { type: "response.failed", response: vendors.openai.overflow }],
  ["openai", "failed", { type: "response.failed", response: said("Flagged", { code: "invalid_prompt" }) }],
  ["openrouter", "config", said("Insufficient credits", { code: 402 })],
  ["deepseek", "retryable", { choices: [{ finish_reason: "insufficient_system_resource" }] }],
  ["google", "retryable", { candidates: [{ finishReason: "MALFORMED_FUNCTION_CALL" }] }],
  ["compatible", "retryable", "{not json"],
  ["anthropic", "retryable", { type: "content_block_start" }],
])("an error inside %s's stream is %s (%#)", async (name, code, event) => {
  expect((await call(name, [sse([event, "[DONE]"])])).error.code).toBe(code);
});

test("the wait that a server asks for is passed on, in each of its forms", async () => {
  const wait = async (headers, body = "") =>
    (await call("google", [{ status: 429, headers, body }])).error.retryAfterMs;
  expect(await wait({ "retry-after": "2" })).toBe(2000);
  expect(await wait({ "retry-after": "2", "retry-after-ms": "1500" })).toBe(1500);
  expect(await wait({ "retry-after": new Date(Date.now() + 3_600_000).toUTCString() })).toBeGreaterThan(3_000_000);
  expect(await wait({}, said("Quota exceeded", { details: [{ retryDelay: "3.5s" }] }))).toBe(3500);
  expect(await wait({})).toBeUndefined();
});

test("a refusal that persists ends after one more request", async () => {
  const refusal = { status: 400, body: said("stream_options is wrong") };
  const { error, sent } = await call("compatible", [refusal, refusal]);
  expect([error.code, sent.length]).toEqual(["failed", 2]);
});
