import { createRequire } from "node:module";
import type { ValidateFunction } from "ajv";
import { MwkError } from "../../sandbox/errors.ts";
import { builtFile } from "../../sandbox/paths.ts";
import type { Host } from "../host.ts";
import type { Tool } from "./catalog.ts";

function createValidators() {
  const bundled: Record<string, ValidateFunction> = createRequire(builtFile("."))(builtFile("validators.cjs"));
  return { bundled, foreign: new WeakMap<object, ValidateFunction>() };
}

/** A foreign schema's patterns are not run: one could hold the kernel's thread for ever. */
export async function compileForeignSchema({ $schema, $id, ...schema }: Record<string, unknown>) {
  const { Ajv2020 } = await import("ajv/dist/2020.js");
  const regExp = Object.assign(() => ({ test: () => true }), { code: "" });
  const options = { strict: false, validateSchema: false, validateFormats: false, meta: false, code: { regExp } };
  return new Ajv2020({ ...options, logger: false }).compile(schema);
}

/** The arguments for the tool, or an error that tells the model what to correct. */
export async function checkArguments(
  host: Host,
  tool: Pick<Tool, "name" | "parameters" | "bundled">,
  given: Record<string, unknown>,
) {
  const { bundled, foreign } = host.resources.use(createValidators);
  const check =
    (tool.bundled ? bundled[tool.name] : foreign.get(tool.parameters)) ?? (await compileForeignSchema(tool.parameters));
  foreign.set(tool.parameters, check);
  if (check(given)) return given;
  // Models write null for an option that they leave out.
  const args = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  if (check(args)) return args;
  const { instancePath, message, params } = check.errors?.[0] ?? {};
  const detail = params?.additionalProperty ?? params?.allowedValues?.join(", ");
  const problem = `${instancePath?.slice(1) || "arguments"} ${message}${detail ? ` (${detail})` : ""}`;
  throw new MwkError("invalid", `Bad arguments for ${tool.name}: ${problem}. Correct them and call it again.`);
}
