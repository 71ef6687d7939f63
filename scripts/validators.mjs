import { Ajv2020 } from "ajv/dist/2020.js";
import standaloneCode from "ajv/dist/standalone/index.js";
import { bundle, root } from "./bundle.mjs";

/** Compiles the bundled tools' schemas now, so that no run has to load a schema compiler for them. */
export function compileValidators(manifests, outfile) {
  const ajv = new Ajv2020({ code: { source: true }, strict: false });
  const tools = manifests.flatMap(({ tools = [] }) => tools);
  for (const { name, parameters } of tools) ajv.addSchema(parameters, name);
  const contents = standaloneCode(ajv, Object.fromEntries(tools.map(({ name }) => [name, name])));
  return bundle({ stdin: { contents, resolveDir: root }, outfile });
}
