import { fail } from "../kernel.ts";
import type { ModelRequest } from "../provider.ts";

/** What a server said against a request. `status` is absent when it came inside a stream and named none. */
export interface Complaint {
  status?: number;
  /** The server's sentence, for people. */
  message: string;
  /** The same with its codes, for patterns. */
  detail: string;
  retryAfterMs?: number;
}

const OVERFLOW =
  /context[ _](length|window|size|limit)|prompt (is )?too (long|large)|(input|request)[ _](is )?too[ _](long|large)|exceeds the maximum number of tokens|maximum prompt length|reduce the length|too many (input )?tokens|exceeded model token limit/i;
const SIGNATURE =
  /signature|encrypted[ _]content|(redacted_)?thinking`? blocks?|expected `thinking`|type '?reasoning'?|'reasoning' item|\brs_\w+|reasoning_(content|details)/i;
const IMAGE = /image|vision|multi-?modal|inline_?data/i;
const BAD_KEY = /api[ _-]?key|authentication_error|permission_error/i;
const NO_CREDIT = /insufficient_quota|billing_error|credit balance|insufficient (balance|credits)/i;
const BAD_MODEL =
  /model_not_found|(invalid|unknown) model|valid model|model\b.{0,120}(not found|not exist|decommissioned)/i;
/** Groq's codes for a model that wrote a broken call. */
const BAD_SAMPLE = /tool_use_failed|output_parse_failed/;
const PERMANENT = /invalid_request|invalid_prompt|not_found_error|_policy/;

export function complaintOf(body: string, httpStatus?: number, headers: Record<string, string> = {}): Complaint {
  const detail = body.slice(0, 8000);
  let message: unknown = /^\s*</.test(detail) ? "a web page" : detail;
  let status = httpStatus;
  try {
    const [parsed] = [JSON.parse(body)].flat();
    const error = parsed.error ?? parsed;
    message = [error.metadata?.raw, error.message, error.detail, error, detail].find(
      (value) => typeof value === "string",
    );
    if (error.code >= 400 && error.code < 600 && (status ?? 200) === 200) status = Number(error.code);
  } catch {}
  const words = String(message).replace(/\s+/g, " ").trim().slice(0, 500).replace(/\.$/, "");
  return { status, message: words.toWellFormed(), detail, retryAfterMs: retryAfter(headers, detail) };
}

function retryAfter({ "retry-after": after, "retry-after-ms": exact }: Record<string, string>, detail: string) {
  const inBody = /"retryDelay":\s*"([\d.]+)s"/.exec(detail)?.[1];
  const waits = [Number(exact), Number(after) * 1000, Date.parse(after ?? "") - Date.now(), Number(inBody) * 1000];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}

/** Throws the error whose code tells the agent what can be done about it. */
export function reject({ status, message, detail, retryAfterMs }: Complaint, { model, messages }: ModelRequest): never {
  const { provider } = model;
  const said = `${model.id} ${status ? `answered ${status}` : "failed"}${message && `: ${message}`}.`;
  const checkUrl = `Check the base URL of ${provider}.`;
  const holds = (type: string) => messages.some(({ content }) => content.some((part) => part.type === type));

  if (status === 402 || NO_CREDIT.test(detail)) fail("config", `${said} Add credit to your ${provider} account.`);
  if (status === 429) fail("retryable", `${said} Wait for the rate limit to pass.`, retryAfterMs);
  if (status === 401 || status === 403 || ((status ?? 400) === 400 && BAD_KEY.test(detail)))
    fail("config", `${said} Check the key and what it may use; \`mwk login\` stores a new one.`);
  if (OVERFLOW.test(detail)) fail("overflow", `${said} Compact the conversation, or choose a model with more context.`);
  if (IMAGE.test(detail) && holds("image")) fail("image", `${said} Leave the image out.`);
  if (status === 413) fail("overflow", `${said} The request is too large: compact the conversation.`);
  if (status === 408 || status === 409 || (status ?? 0) >= 500 || BAD_SAMPLE.test(detail))
    fail("retryable", `${said} Try again.`, retryAfterMs);
  if (SIGNATURE.test(detail)) fail("signature", `${said} Send the conversation without its earlier thinking.`);
  if (status === 404 || BAD_MODEL.test(detail))
    fail("config", `${said} Check the model's name (--model ${provider}/NAME) and the base URL of ${provider}.`);
  if (/max_?(output_?)?tokens/i.test(detail))
    fail("config", `${said} Set "max_output" for this model under "models" in your config.`);
  if (status && status < 300) fail("config", `${said} That is not an event stream. ${checkUrl}`);
  if (status && status < 400) fail("config", `${said} Redirects are not followed. ${checkUrl}`);
  if (!status && !PERMANENT.test(detail)) fail("retryable", `${said} Try again.`, retryAfterMs);
  fail("failed", `${said} Change the request, or choose another model.`);
}
