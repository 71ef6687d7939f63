import { type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import type * as z from "zod/mini";
import english from "zod/v4/locales/en.js";
import { type ErrorCode, MwkError } from "../sandbox/errors.ts";

const MAX_JSON_BYTES = 8 * 2 ** 20;

/** `value` as `schema` reads it, or an error that starts with `subject` and names each wrong field. */
export function validate<T>(schema: z.ZodMiniType<T>, value: unknown, subject: string, code: ErrorCode = "invalid"): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = schema.safeParse(value, { error: english().localeError }).error?.issues ?? [];
  const problems = issues.slice(0, 5).map(({ path, message }) => (path.length ? `${path.join(".")}: ` : "") + message);
  throw new MwkError(code, `${subject}: ${problems.join("; ").slice(0, 1000)}`);
}

/** Reads a file that people edit: JSON, with comments and trailing commas allowed. */
export function parseJsonFile<T>(schema: z.ZodMiniType<T>, text: string, path: string): T {
  const refuse = (problem: string): never => {
    throw new MwkError("config", `${path} ${problem}`);
  };
  if (text.length > MAX_JSON_BYTES) refuse(`is over ${MAX_JSON_BYTES >> 20} MiB. Shorten it.`);
  if (!text.trim()) refuse("is empty. Restore it, or remove it to start afresh.");
  const errors: ParseError[] = [];
  let value: unknown;
  try {
    value = parse(text, errors, { allowTrailingComma: true });
  } catch {
    refuse("is nested too deeply. Correct it.");
  }
  const [error] = errors;
  if (error) {
    const line = text.slice(0, error.offset).split("\n").length;
    refuse(`is not valid JSON (line ${line}: ${printParseErrorCode(error.error)}). Correct it.`);
  }
  requireFormat(value, path);
  return validate(schema, value, `${path} needs correcting`, "config");
}

export function requireFormat(stored: unknown, path: string): void {
  const { format } = Object(stored) as { format?: unknown };
  if (typeof format === "number" && format > 1)
    throw new MwkError("config", `${path} is in format ${format}, from a newer mwk. Upgrade mwk to open it.`);
}
