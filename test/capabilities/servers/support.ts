import { install, tool, writePlugin } from "../../support/plugins.ts";
import { world } from "../../support/world.ts";

const TOOLS = `{ tools: {
  async serve({ input, ...request }, context) {
    let stdout = "";
    const onEvent = (event) => {
      if (event.type === "stdout") stdout += new TextDecoder().decode(event.bytes);
      else if (input) context.call("servers.write", { id: request.id, bytes: new TextEncoder().encode(input), end: true });
    };
    const { exitCode, stderr } = await context.call("servers.run", request, { onEvent });
    return stdout + "|" + exitCode + "|" + stderr;
  },
  run: async (args, context) => "ran " + (await context.call("commands.run", args)).output,
} }`;

/** A world with an installed plugin whose tools pass their arguments to `servers.run` and `commands.run`. */
export async function withPlugin(files = {}, capabilities = { servers: {} }) {
  const w = world(files);
  await install(w, writePlugin(w, "host", { capabilities, tools: [tool("serve"), tool("run")] }, TOOLS));
  return w;
}
