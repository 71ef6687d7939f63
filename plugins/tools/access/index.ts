import { type BanKind, definePlugin, fail, type Tool } from "../../sdk/index.ts";

interface Wish {
  host?: string;
  port?: number;
  publish?: number;
  ban?: string;
  kind?: BanKind;
}

const requestAccess: Tool<Wish> = async ({ host, port, publish, ban, kind }, kernel) => {
  // Models often fill the arguments that they do not need with "" or 0.
  if ([host || port, publish, ban].filter(Boolean).length !== 1)
    fail("invalid", "Give exactly one of host, port, publish and ban.");
  if (publish) {
    const { url } = await kernel.call("network.publish", { port: publish });
    return { message: `The person can open ${url} until this session ends. Tell them the address.` };
  }
  if (ban) {
    if (!kind) fail("invalid", "With ban, also give its kind: path, command or mcp-tool.");
    await kernel.call("policy.suspend", { kind, value: ban });
    return { message: "The ban is suspended until this session ends." };
  }
  await kernel.call("network.allow", { host: port ? `${host || "localhost"}:${port}` : String(host) });
  return { message: "Allowed. Run the command again." };
};

export default definePlugin({ tools: { request_access: requestAccess } });
