import { MwkError } from "../../../sandbox/errors.ts";

/** A value is text where its schema says so, and otherwise JSON if it reads as that. */
export function typedInputs(pairs: string[], schemas: Record<string, unknown>): Record<string, unknown> {
  const entries = pairs.map((pair) => {
    const [, name, text = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new MwkError("config", "Write --input as NAME=VALUE.");
    try {
      return [name, Object(schemas[name]).type === "string" ? text : JSON.parse(text)];
    } catch {
      return [name, text];
    }
  });
  return Object.fromEntries(entries);
}
