// References such as ${{ nodes.fetch.items[0].name }}. They name values, and compute nothing.
import { MwkError } from "../../sandbox/errors.ts";

/** A second dollar sign makes it plain text. */
const REFERENCE = /(\$?)\$\{\{([^{}]*)\}\}/g;
const WHOLE = /^\$\{\{([^{}]*)\}\}$/;

export const pathOf = (inside: string): string[] =>
  inside
    .trim()
    .replace(/\[(\d+)\]/g, ".$1")
    .split(".");

export const isWellFormed = (path: string[]): boolean =>
  /^(item|(inputs|nodes)\.[\w-]+)(\.[^.\s|&=!()[\]]+)*$/.test(path.join("."));

export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** A copy of plain data with each string changed. `changeKey` does the same for the names of fields. */
export function mapStrings(
  value: unknown,
  change: (text: string) => unknown,
  changeKey = (key: string) => key,
): unknown {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((inner) => mapStrings(inner, change, changeKey));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [changeKey(key), mapStrings(inner, change, changeKey)]),
  );
}

export function* referencesIn(value: unknown, at: string[]): Generator<{ at: string[]; path: string[] }> {
  if (typeof value === "object" && value !== null)
    for (const [key, inner] of Object.entries(value)) yield* referencesIn(inner, [...at, key]);
  else if (typeof value === "string")
    for (const [, escaped, inside = ""] of value.matchAll(REFERENCE)) if (!escaped) yield { at, path: pathOf(inside) };
}

export const fillText = (template: string, show: (path: string[], offset: number) => string): string =>
  template.replace(REFERENCE, (all, escaped, inside, offset) =>
    escaped ? all.slice(1) : show(pathOf(inside), offset),
  );

/** A string that is one reference becomes the value itself. What is filled in is never read for references. */
export const fill = (template: unknown, look: (path: string[]) => unknown): unknown =>
  mapStrings(template, (text) => {
    const inside = WHOLE.exec(text)?.[1];
    return inside === undefined ? fillText(text, (path) => asText(look(path))) : look(pathOf(inside));
  });

/** The value at `path`, whose first `from` parts name `root`. Anything inside null is null. */
export function pick(root: unknown, path: string[], from: number): unknown {
  let value = root;
  for (const [depth, key] of path.entries()) {
    if (depth < from || value === null) continue;
    if (typeof value !== "object" || !Object.hasOwn(value, key)) {
      const remedy = "Correct the reference, or what it refers to.";
      throw new MwkError("invalid", `${path.slice(0, depth).join(".")} has no "${key}". ${remedy}`);
    }
    value = (value as Record<string, unknown>)[key];
  }
  return value;
}
