// Each vendor's side of the wire. `stream` renders a reply; `read` turns a request into one neutral list
// of entries and throws where the vendor would answer 400.
const sse = (events) => events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
const halves = (text) => [[...text].slice(0, 5).join(""), [...text].slice(5).join("")];
const argsOf = (call) => call.raw ?? JSON.stringify(call.args);
const USAGE = { input: 100, output: 40, cacheRead: 900, cacheWrite: 0 };

function demand(condition, complaint) {
  if (!condition) throw new Error(complaint);
}

/** Every call has one result, in order, before anything else is said. */
function paired(entries, idPattern) {
  const seen = new Set();
  const open = [];
  for (const entry of entries) {
    if (entry.call) {
      demand(idPattern.test(entry.call) && !seen.has(entry.call), `bad or repeated call id ${entry.call}`);
      seen.add(entry.call);
      open.push(entry.call);
    } else if (entry.result) demand(open.shift() === entry.result, `unexpected result ${entry.result}`);
    else if (entry.user !== undefined || entry.image) demand(open.length === 0, `call ${open[0]} has no result`);
  }
  demand(open.length === 0, `call ${open[0]} has no result`);
  return entries;
}

const anthropic = {
  plugin: "anthropic",
  path: "/v1/messages",
  base: "",
  variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
  overflow: {
    type: "error",
    error: { type: "invalid_request_error", message: "prompt is too long: 210000 tokens > 200000 maximum" },
  },
  badSignature: {
    type: "error",
    error: { type: "invalid_request_error", message: "messages.1.content.0: Invalid `signature` in `thinking` block" },
  },
  stream({ thinking, signature, text, calls = [], stop, usage = USAGE }) {
    const blocks = [
      thinking && [
        { type: "thinking", thinking: "", signature: "" },
        ...halves(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece })),
        { type: "signature_delta", signature },
      ],
      text && [{ type: "text", text: "" }, ...halves(text).map((piece) => ({ type: "text_delta", text: piece }))],
      ...calls.map((call) => [
        { type: "tool_use", id: call.id, name: call.name, input: {} },
        ...halves(argsOf(call)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
      ]),
    ].filter(Boolean);
    const counts = usage && {
      input_tokens: usage.input,
      output_tokens: 1,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
    };
    const reason = { end: "end_turn", calls: "tool_use", length: "max_tokens", refusal: "refusal" };
    return sse([
      { type: "message_start", message: { usage: counts } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      {
        type: "message_delta",
        delta: { stop_reason: reason[stop ?? (calls.length ? "calls" : "end")] },
        usage: usage && { output_tokens: usage.output, input_tokens: null },
      },
    ]);
  },
  read({ model, system, tools = [], messages, max_tokens }) {
    demand(max_tokens > 0, "max_tokens: Field required");
    demand(JSON.stringify([system, messages]).split('"cache_control"').length <= 5, "at most 4 cache breakpoints");
    const entries = messages.flatMap(({ role, content }, index) => {
      demand(role === (index % 2 ? "assistant" : "user") && content.length > 0, "roles must alternate");
      return content.map((block) => {
        if (block.type === "thinking") return { thinking: block.thinking, signature: block.signature ?? "" };
        if (block.type === "tool_use") return { call: block.id, name: block.name, args: block.input };
        if (block.type === "tool_result") return { result: block.tool_use_id, text: block.content[0].text ?? "" };
        if (block.type === "image") return { image: block.source.data };
        demand(block.text.trim(), "text content blocks must be non-empty");
        return { [role]: block.text };
      });
    });
    return { model, system: system?.[0].text, tools, entries: paired(entries, /^[\w-]+$/) };
  },
};

const compatible = {
  plugin: "compatible",
  path: "/chat/completions",
  base: "/v1",
  variables: ["COMPATIBLE_BASE_URL", "COMPATIBLE_API_KEY"],
  overflow: {
    error: {
      code: 400,
      type: "exceed_context_size_error",
      message: "request (9000 tokens) exceeds the available context size (8192 tokens)",
    },
  },
  badSignature: {
    error: {
      code: 400,
      message: "Provider returned error",
      metadata: { raw: "Invalid `signature` in `thinking` block" },
    },
  },
  stream({ thinking, signature, text, calls = [], stop, usage = USAGE }) {
    const detail = (fields) => [{ type: "reasoning.text", index: 0, ...fields }];
    const deltas = [
      ...(thinking
        ? halves(thinking).map((reasoning) => ({ reasoning, reasoning_details: detail({ text: reasoning }) }))
        : []),
      ...(thinking ? [{ reasoning_details: detail({ signature }) }] : []),
      ...(text ? halves(text).map((content) => ({ content })) : []),
      ...calls.flatMap((call, index) => [
        { tool_calls: [{ index, id: call.id, function: { name: call.name, arguments: "" } }] },
        ...halves(argsOf(call)).map((piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
    ];
    const reason = { end: "stop", calls: "tool_calls", length: "length", refusal: "content_filter" };
    return sse([
      ...deltas.map((delta) => ({ choices: [{ delta }] })),
      {
        choices: [{ delta: {}, finish_reason: reason[stop ?? (calls.length ? "calls" : "end")] }],
        usage: usage && {
          prompt_tokens: usage.input + usage.cacheRead + usage.cacheWrite,
          completion_tokens: usage.output,
          prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
        },
      },
    ]);
  },
  read({ model, tools = [], messages }) {
    const entries = messages.flatMap(({ role, content, tool_calls = [], tool_call_id, reasoning_details = [] }) => {
      if (role === "system") return [];
      if (role === "tool") return [{ result: tool_call_id, text: content }];
      demand(content || tool_calls.length > 0, "a message needs content or tool_calls");
      if (Array.isArray(content))
        return content.map((part) => (part.text ? { user: part.text } : { image: part.image_url.url.split(",")[1] }));
      return [
        ...reasoning_details.map(({ text, signature }) => ({ thinking: text, signature })),
        ...(content ? [{ [role]: content }] : []),
        ...tool_calls.map(({ id, function: { name, arguments: args } }) => ({
          call: id,
          name,
          args: JSON.parse(args),
        })),
      ];
    });
    const system = messages.find(({ role }) => role === "system")?.content;
    return { model, system, tools, entries: paired(entries, /^.{1,40}$/) };
  },
};

const openai = {
  plugin: "openai",
  path: "/responses",
  base: "/v1",
  variables: ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
  overflow: {
    error: { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." },
  },
  badSignature: {
    error: { code: "invalid_encrypted_content", message: "The encrypted content for item rs_1 could not be verified." },
  },
  stream({ thinking, signature, text, calls = [], stop, usage = USAGE }) {
    const summary = [{ type: "summary_text", text: thinking }];
    const output = [
      thinking && [
        "reasoning_summary_text",
        thinking,
        { type: "reasoning", id: "rs_1", summary, encrypted_content: signature },
      ],
      text && ["output_text", text, { type: "message", content: [{ type: "output_text", text }] }],
      ...calls.map((call) => [
        "function_call_arguments",
        argsOf(call),
        { type: "function_call", call_id: call.id, name: call.name, arguments: argsOf(call) },
      ]),
    ].filter(Boolean);
    const reason = { length: "max_output_tokens", refusal: "content_filter" }[stop];
    const counts = usage && {
      input_tokens: usage.input + usage.cacheRead + usage.cacheWrite,
      output_tokens: usage.output,
      input_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
    };
    return sse([
      ...output.flatMap(([kind, whole, item], output_index) => [
        {
          type: "response.output_item.added",
          output_index,
          item: { type: item.type, call_id: item.call_id, name: item.name },
        },
        ...halves(whole).map((delta) => ({ type: `response.${kind}.delta`, output_index, delta })),
        { type: "response.output_item.done", output_index, item },
      ]),
      {
        type: reason ? "response.incomplete" : "response.completed",
        response: { error: null, incomplete_details: reason && { reason }, usage: counts },
      },
    ]);
  },
  read({ model, instructions, tools = [], input, store }) {
    demand(store === false, "this test server stores nothing");
    const entries = input.flatMap((item, index) => {
      if (item.type === "reasoning") {
        demand(
          input[index + 1]?.type && input[index + 1].type !== "function_call_output",
          "reasoning without its following item",
        );
        return [{ thinking: item.summary[0].text, signature: item.encrypted_content }];
      }
      if (item.type === "function_call")
        return [{ call: item.call_id, name: item.name, args: JSON.parse(item.arguments) }];
      if (item.type === "function_call_output") return [{ result: item.call_id, text: item.output }];
      return item.content.map((part) =>
        part.text ? { [item.role]: part.text } : { image: part.image_url.split(",")[1] },
      );
    });
    return { model, system: instructions, tools, entries: paired(entries, /^[\w-]{1,64}$/) };
  },
};

const google = {
  plugin: "google",
  path: ":streamGenerateContent?alt=sse",
  base: "",
  variables: ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"],
  overflow: {
    error: {
      code: 400,
      message: "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    },
  },
  badSignature: { error: { code: 400, status: "INVALID_ARGUMENT", message: "Corrupted thought signature." } },
  stream({ thinking, signature, text, calls = [], stop, usage = USAGE }) {
    const parts = [
      ...(thinking ? halves(thinking).map((piece) => ({ text: piece, thought: true })) : []),
      ...(text ? halves(text).map((piece) => ({ text: piece })) : []),
      ...calls.map(({ id, name, args }, index) => ({
        functionCall: { id, name, args },
        thoughtSignature: index ? undefined : signature,
      })),
      ...(signature && calls.length === 0 ? [{ text: "", thoughtSignature: signature }] : []),
    ];
    return sse([
      ...parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })),
      {
        candidates: [{ finishReason: { length: "MAX_TOKENS", refusal: "SAFETY" }[stop] ?? "STOP" }],
        usageMetadata: usage && {
          promptTokenCount: usage.input + usage.cacheRead,
          cachedContentTokenCount: usage.cacheRead,
          candidatesTokenCount: usage.output - 10,
          thoughtsTokenCount: 10,
        },
      },
    ]);
  },
  read({ systemInstruction, tools = [], contents }, path) {
    const entries = contents.flatMap(({ role, parts }, index) => {
      demand(role === (index % 2 ? "model" : "user") && parts.length > 0, "roles must alternate");
      const firstCall = parts.find((part) => part.functionCall);
      demand(!firstCall || firstCall.thoughtSignature, "Function call is missing a thought_signature");
      const signatures = parts
        .map((part) => part.thoughtSignature)
        .filter((it) => it && it !== "skip_thought_signature_validator");
      const said = parts.map(({ functionCall: call, functionResponse: result, inlineData, text }) => {
        if (call) return { call: call.id, name: call.name, args: call.args };
        if (result) return { result: result.id, text: result.response.output ?? result.response.error };
        return inlineData ? { image: inlineData.data } : { [role === "model" ? "assistant" : "user"]: text };
      });
      return [...signatures.map((signature) => ({ signature })), ...said];
    });
    const model = /models\/(.*):/.exec(path)[1];
    return { model, system: systemInstruction?.parts[0].text, tools, entries: paired(entries, /./) };
  },
};

export const vendors = { anthropic, compatible, openai, google };
export const chatStream = (deltas, finish_reason = "tool_calls") =>
  sse([...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason }] }, "[DONE]"]);
export { sse };
