import type { ValidateFunction } from "ajv";
import type { JsonSchema } from "../sdk/index.ts";

/** Schemas run here and not in the kernel, where a pattern could hold its thread for ever. */
export class Schemas {
  private readonly compiled = new Map<string, ValidateFunction>();
  private ajv?: Promise<{ compile(schema: JsonSchema): ValidateFunction }>;

  /** Throws if the schema is itself wrong. An unknown keyword is an error, since it would check nothing. */
  async compile(schema: JsonSchema): Promise<ValidateFunction> {
    const options = { strictTypes: false, strictTuples: false, validateFormats: false, addUsedSchema: false };
    this.ajv ??= import("ajv/dist/2020.js").then(
      ({ Ajv2020 }) => new Ajv2020({ ...options, validateSchema: false, meta: false, logger: false }),
    );
    const [ajv, key] = [await this.ajv, JSON.stringify(schema)];
    const check = this.compiled.get(key) ?? ajv.compile(schema);
    this.compiled.set(key, check);
    return check;
  }

  /** What is wrong with `value`, or an empty text. */
  async problemWith(schema: JsonSchema, value: unknown): Promise<string> {
    const check = await this.compile(schema);
    if (check(value) === true) return "";
    const { instancePath = "", message = "does not match", params } = check.errors?.[0] ?? {};
    const detail = params?.additionalProperty ?? params?.allowedValues?.join(", ");
    return `${instancePath.slice(1).replaceAll("/", ".")} ${message}${detail ? ` (${detail})` : ""}`.trim();
  }
}
