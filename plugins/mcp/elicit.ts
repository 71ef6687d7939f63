// A server's form, put to the person one field at a time. These are questions: no answer grants anything.
import type { ElicitRequest, ElicitResult } from "@modelcontextprotocol/client";
import type { Kernel } from "../sdk/index.ts";

const MAX_FIELDS = 30;
const MAX_OPTIONS = 19;
const MAX_TRIES = 3;
const SKIP = "(leave empty)";

type Value = string | number | boolean | string[];
type Choices = { enum?: string[]; oneOf?: { const: string; title: string }[]; anyOf?: Choices["oneOf"] };
type Field = Choices & { type: string; title?: string; description?: string; default?: Value; items?: Choices } & {
  minimum?: number;
  maximum?: number;
};

/** Values by the label that the person sees. */
function choicesOf(field: Field): Map<string, Value> {
  if (field.type === "boolean") return new Map<string, Value>().set("Yes", true).set("No", false);
  const { enum: plain = [], oneOf, anyOf } = field.items ?? field;
  return new Map((oneOf ?? anyOf)?.map((one) => [one.title, one.const]) ?? plain.map((one) => [one, one]));
}

/** Undefined if the answer does not fit the field. */
function readAnswer(field: Field, choices: Map<string, Value>, answer: string): Value | undefined {
  const chosen = (text: string) =>
    [...choices].find(([label]) => label.toLowerCase() === text.trim().toLowerCase())?.[1];
  if (field.type === "array") {
    const values = answer.split(",").map(chosen);
    return values.includes(undefined) ? undefined : values.map(String);
  }
  if (choices.size > 0) return chosen(answer);
  if (field.type === "string") return answer;
  const number = Number(answer);
  const isNumber = field.type === "integer" ? Number.isInteger(number) : Number.isFinite(number);
  return isNumber && number >= (field.minimum ?? number) && number <= (field.maximum ?? number) ? number : undefined;
}

export async function elicit(
  kernel: Kernel,
  server: string,
  params: ElicitRequest["params"],
  signal: AbortSignal,
): Promise<ElicitResult> {
  const ask = async (detail: string, options?: string[]) => {
    const text = `The ${server} MCP server asks: ${params.message.slice(0, 2000)}\n${detail.slice(0, 2000)}`.trim();
    return (await kernel.call("session.ask", { text, options }, { signal })).answer;
  };
  const fields =
    params.mode === "url" ? [] : Object.entries(params.requestedSchema.properties as Record<string, Field>);
  if (params.mode === "url" || fields.length === 0) {
    const answer = await ask(params.mode === "url" ? `It wants you to open: ${params.url}` : "", ["Go on", "Decline"]);
    return answer === "Go on"
      ? { action: "accept", ...(params.mode !== "url" && { content: {} }) }
      : { action: "decline" };
  }
  if (fields.length > MAX_FIELDS) return { action: "decline" };
  const content = new Map<string, Value>();
  for (const [name, field] of fields) {
    const choices = choicesOf(field);
    const labels = [...choices.keys()];
    const mayBeEmpty = field.default !== undefined || !params.requestedSchema.required?.includes(name);
    const isMenu = field.type !== "array" && labels.length > 0 && labels.length <= MAX_OPTIONS;
    const words = [
      field.title ?? name,
      field.description,
      labels.length > 0 &&
        !isMenu &&
        `${field.type === "array" ? "any, with commas, " : "one "}of: ${labels.join(", ")}`,
      field.default !== undefined && `by default ${field.default}`,
    ].filter(Boolean);
    for (let tries = 0; ; tries++) {
      const detail = `${tries > 0 ? `That does not fit (${field.type}). ` : ""}${words.join("; ")}`;
      const options = isMenu ? [...labels, ...(mayBeEmpty ? [SKIP] : [])] : undefined;
      const answer = tries < MAX_TRIES ? await ask(detail, options) : undefined;
      if (answer === undefined) return { action: "decline" };
      const isEmpty = answer.trim() === "" || answer === SKIP;
      const value = isEmpty ? field.default : readAnswer(field, choices, answer);
      if (value !== undefined) content.set(name, value);
      if (value !== undefined || (isEmpty && mayBeEmpty)) break;
    }
  }
  return { action: "accept", content: Object.fromEntries(content) };
}
