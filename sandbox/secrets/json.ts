import type { Redactor } from "./redactor.ts";

/** Plain data as JSON, with every string redacted. */
export function redactedJson(redactor: Pick<Redactor, "text">, data: unknown): string {
  const text = JSON.stringify(data);
  // Without escapes, each string stands in the text as it is, so one look clears them all.
  if (!text.includes("\\") && redactor.text(text) === text) return text;
  return JSON.stringify(data, (_, value) => (typeof value === "string" ? redactor.text(value) : value));
}
