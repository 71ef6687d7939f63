import { visible } from "../../../capabilities/visible.ts";

/** Only `html` makes one, so any other value that reaches a page is escaped. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

function render(value: unknown): string {
  if (value instanceof Markup) return value.text;
  if (Array.isArray(value)) return value.map(render).join("");
  if (value === undefined || value === null || value === false) return "";
  return visible(String(value)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export const html = (parts: readonly string[], ...values: unknown[]): Markup =>
  new Markup(parts.map((part, at) => part + render(values[at])).join(""));
