// A scripted model on loopback that speaks Anthropic Messages and, like the real one, rejects an invalid history.
import { createServer } from "node:http";

export const MODEL = "anthropic/claude-sonnet-5";

/** A reply that calls one tool. An array of them is one reply with several calls. */
export const call = (name, args = {}) => ({ name, args });
export const bash = (command, more = {}) => call("bash", { command, ...more });
export const read = (path) => call("read", { path });
export const write = (path, content) => call("write", { path, content });
export const edit = (path, oldText, newText) => call("edit", { path, edits: [{ oldText, newText }] });

export const sse = (data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;

/** The events of a reply: `{ text, calls, thinking: { text, signature }, stop, usage }`, each optional. */
export function replyEvents({ text, calls = [], thinking, stop, usage }, id) {
  const { output_tokens = 50, ...input } = usage ?? {};
  const blocks = [
    thinking && [
      { type: "thinking", thinking: "", signature: "" },
      { type: "thinking_delta", thinking: thinking.text },
      { type: "signature_delta", signature: thinking.signature },
    ],
    text && [
      { type: "text", text: "" },
      { type: "text_delta", text },
    ],
    ...calls.map(({ name, args, json = JSON.stringify(args) }, index) => [
      { type: "tool_use", id: `call_${id}_${index}`, name, input: {} },
      { type: "input_json_delta", partial_json: json },
    ]),
  ].filter(Boolean);
  return [
    {
      type: "message_start",
      message: {
        id: `msg_${id}`,
        role: "assistant",
        content: [],
        usage: { input_tokens: 1000, ...input, output_tokens: 1 },
      },
    },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: stop ?? (calls.length ? "tool_use" : "end_turn") },
      usage: { output_tokens },
    },
    { type: "message_stop" },
  ].map(sse);
}

const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

function problemWith({ messages, tools = [] }, raw) {
  if (/(?<!\\)(\\\\)*\\ud[89a-f]/i.test(raw)) return "half a surrogate pair";
  if (tools.some(({ name }) => !/^[\w-]{1,64}$/.test(name))) return "a bad tool name";
  if (tools.some(({ input_schema: s }) => s?.oneOf || s?.anyOf || s?.allOf)) return "a top-level oneOf, anyOf or allOf";
  if (new Set(tools.map(({ name }) => name)).size < tools.length) return "two tools with one name";
  if (messages[0]?.role !== "user" || messages.at(-1).role !== "user") return "it must start and end with the user";
  const seen = new Set();
  let open = [];
  for (const message of messages) {
    const blocks = blocksOf(message);
    if (blocks.length === 0 || blocks.some((block) => block.type === "text" && !block.text.trim()))
      return "empty content";
    const answered = blocks.filter((block) => block.type === "tool_result").map((block) => block.tool_use_id);
    if (answered.toSorted().join() !== open.toSorted().join()) return `calls [${open}] have results [${answered}]`;
    open = blocks.filter((block) => block.type === "tool_use").map((block) => block.id);
    if (open.some((id) => seen.has(id))) return "a repeated call id";
    for (const id of open) seen.add(id);
  }
}

/**
 * `script` is a list of steps, or one function for all. A step is text, a call, a list of calls, the fields of
 * `replyEvents`, `{ status, error, headers }`, `{ respond(response) }`, or a function of the request that returns
 * one of these. After the list, the model says "done".
 */
export async function startModel(script = []) {
  const requests = [];
  const rejected = [];
  const server = createServer(async (incoming, response) => {
    const chunks = [];
    try {
      for await (const chunk of incoming) chunks.push(chunk);
    } catch {
      return;
    }
    if (incoming.method !== "POST") return response.writeHead(404).end("{}");
    const raw = Buffer.concat(chunks).toString();
    const body = JSON.parse(raw);
    const results = body.messages
      .flatMap(blocksOf)
      .filter((block) => block.type === "tool_result")
      .map((block) => ({
        isError: block.is_error ?? false,
        text: blocksOf(block)
          .map((part) => part.text ?? "[image]")
          .join("\n"),
      }));
    const tools = (body.tools ?? []).map(({ name }) => name);
    const request = { index: requests.length, url: incoming.url, headers: incoming.headers, raw, body, tools, results };
    requests.push(request);
    const refuse = (status, message, headers = {}) =>
      response
        .writeHead(status, headers)
        .end(JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));
    const problem = problemWith(body, raw);
    if (problem) return rejected.push(problem) && refuse(400, `Invalid request: ${problem}`);

    let step = typeof script === "function" ? script : script[request.index];
    if (typeof step === "function") step = await step(request);
    step ??= "done";
    if (step.respond) return step.respond(response);
    if (step.status) return refuse(step.status, step.error ?? "scripted failure", step.headers);
    const reply =
      typeof step === "string" ? { text: step } : Array.isArray(step) || step.name ? { calls: [step].flat() } : step;
    response.writeHead(200, { "content-type": "text/event-stream" }).end(replyEvents(reply, request.index).join(""));
  });
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    url,
    requests,
    rejected,
    /** Every tool result in the last request, in order: `{ text, isError }`. */
    get results() {
      return requests.at(-1)?.results ?? [];
    },
    get sent() {
      return requests.map(({ raw }) => raw).join("\n");
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
